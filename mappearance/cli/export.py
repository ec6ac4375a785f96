from pathlib import Path
from typing import Annotated

import typer

from mappearance.cli import viewing_options as options
from mappearance.cli.training_options import Device


def export(
    run: options.Run,
    at: options.At = None,
    weather: options.Weather = None,
    labels: options.Labels = None,
    view: Annotated[
        str | None,
        typer.Option(
            metavar="IMAGE",
            help="Whose conditions to start from: the first test view's by default.",
        ),
    ] = None,
    sky: Annotated[bool, typer.Option(help="Add the sky as a distant shell of splats.")] = True,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("splats.ply"),
    baseline: options.Baseline = None,
    variant: options.Variant = None,
    seed: options.Seed = None,
    fold: options.Fold = None,
    device: Device = "auto",
) -> None:
    """Write a standard 3DGS PLY with one appearance baked in."""
    from mappearance.runs.export import export

    made = export(
        run,
        at=at,
        weather=weather,
        labels=options.parse_labels(labels),
        view=view,
        sky=sky,
        out=out,
        baseline=baseline,
        variant=variant,
        seed=seed,
        fold=fold,
        device=device,
    )
    colour = "".join(f"{round(255 * channel):02x}" for channel in made.background)
    up, origin = (", ".join(f"{x:z.3f}" for x in vector) for vector in (made.up, made.origin))
    fate = f"approximated by {made.sky_splats:,} more, far away" if sky else "left out"
    print(
        f"Wrote {made.path}: {made.splats:,} splats",
        f"Conditions: {made.conditions}",
        f"Frozen in these conditions: {made.frozen}",
        f"The sky is {fate}. It supplies {made.sky_share:.0%} of the view, through gaps too",
        f"The closest plain background is #{colour}",
        f"Up is ({up}). Add ({origin}) for the scene's own coordinates",
        sep="\n",
    )
