from pathlib import Path
from typing import Annotated

import typer

from mappearance.cli.training_options import Baselines, Device, Overrides, Preset, Seeds, Steps


def train(
    bundle: Annotated[Path, typer.Argument(help="The bundle/ that `mappear split` wrote.")],
    out: Annotated[Path, typer.Option(help="A folder for the renders and the checkpoint.")],
    baseline: Baselines = None,
    preset: Preset = "quick",
    seed: Seeds = None,
    steps: Steps = None,
    device: Device = "auto",
    overrides: Overrides = None,
) -> None:
    """Train a method on a bundle and render its queries, without the scene."""
    import shlex

    from mappearance.methods.registry import DEFAULT_BASELINES
    from mappearance.runs.train import train

    results = train(
        bundle,
        out=out,
        baseline=baseline or DEFAULT_BASELINES[0],
        preset=preset,
        seed=seed or 0,
        steps=steps,
        overrides=overrides or (),
        device=device,
    )
    for folder, result in results.items():
        print(
            f"{result.name}, seed {result.seed}: {len(result.renders or ())} renders in "
            f"{folder / 'renders'} ({result.device}, isolation: {result.isolation}).",
            *result.notes,
            f"Score them with: mappear score {shlex.quote(str(folder))} --split SPLIT --out RUN",
            sep="\n",
        )
