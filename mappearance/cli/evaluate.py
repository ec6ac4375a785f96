"""`mappear eval`."""

from pathlib import Path
from typing import Annotated

import typer

from mappearance.cli.scene_options import (
    Data,
    Downscale,
    Holdout,
    Layout,
    NameTime,
    Timezone,
    Validation,
)
from mappearance.cli.training_options import Baselines, Device, Overrides, Preset, Seeds, Steps

Metrics = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES",
        help="Any of psnr, ssim, lpips_vgg and lpips_alex.",
        show_default="psnr,ssim,lpips_vgg",
    ),
]


def evaluate(
    holdout: Holdout,
    data: Data = None,
    baseline: Baselines = None,
    preset: Preset = "quick",
    seed: Seeds = None,
    steps: Steps = None,
    downscale: Downscale = None,
    metrics: Metrics = None,
    device: Device = "auto",
    overrides: Overrides = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The run folder.", show_default="runs/SCENE-HOLDOUT-HASH"),
    ] = None,
    validation: Validation = False,
    layout: Layout = None,
    name_time: NameTime = None,
    timezone: Timezone = None,
) -> None:
    """Hold out a condition, train without it, and score the predictions. Run again to resume."""
    from mappearance.runs.evaluate import evaluate
    from mappearance.runs.publish import show
    from mappearance.scoring.metrics import DEFAULT_METRICS

    results = evaluate(
        holdout,
        data=data,
        baseline=baseline or (),
        preset=preset,
        seed=seed or 0,
        steps=steps,
        downscale=downscale,
        metrics=DEFAULT_METRICS if metrics is None else metrics,
        device=device,
        overrides=overrides or (),
        out=out,
        validation=validation,
        layout=layout,
        name_time=name_time,
        timezone=timezone,
    )
    show(results)
