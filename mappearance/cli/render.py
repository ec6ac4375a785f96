from pathlib import Path
from typing import Annotated

import typer

from mappearance.cli import viewing_options as options
from mappearance.cli.training_options import Device


def _video(text: str, metavar: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Videos")


def render(
    run: options.Run,
    at: options.At = None,
    weather: options.Weather = None,
    labels: options.Labels = None,
    view: Annotated[
        list[str] | None,
        typer.Option(
            metavar="IMAGE",
            help="Whose camera to use: the first test view's by default. Several, or a glob, make "
            "a flight through them.",
        ),
    ] = None,
    size: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="The long side. By default as trained.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .png, .jpg, .mp4, .gif or a folder. By default render.png or .mp4."),
    ] = None,
    lapse: Annotated[str | None, _video("A time-lapse of a day or a year.", "day|year")] = None,
    until: Annotated[str | None, _video("A time-lapse from --at to this time.", "TIME")] = None,
    orbit: Annotated[bool, _video("Circle the scene once.")] = False,
    frames: Annotated[int | None, _video("120 by default.", "N")] = None,
    fps: Annotated[int, _video("Frames a second.", "N")] = 24,
    baseline: options.Baseline = None,
    variant: options.Variant = None,
    seed: options.Seed = None,
    fold: options.Fold = None,
    device: Device = "auto",
) -> None:
    """Draw a still or a video of a trained baseline, at any time and in any condition."""
    from mappearance.runs.render import render

    made = render(
        run,
        at=at,
        weather=weather,
        labels=options.parse_labels(labels),
        view=view or (),
        lapse=lapse,
        until=until,
        orbit=orbit,
        frames=frames,
        fps=fps,
        size=size,
        out=out,
        baseline=baseline,
        variant=variant,
        seed=seed,
        fold=fold,
        device=device,
    )
    camera, count = made.cameras[0], len(made.cameras)
    length = f"{count} frames of " * (count > 1)
    print(f"Wrote {made.path}: {length}{camera.width} × {camera.height}, from {made.view}")
    print(f"Conditions: {made.conditions}")
