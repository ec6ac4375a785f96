"""`mappear split`."""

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
from mappearance.cli.training_options import Preset


def split(
    holdout: Holdout,
    out: Annotated[Path, typer.Option(help="The folder for split.csv and bundle/.")],
    data: Data = None,
    preset: Preset = "quick",
    downscale: Downscale = None,
    validation: Validation = False,
    bundle: Annotated[
        bool, typer.Option(help="With --no-bundle, only assign roles and decode no photograph.")
    ] = True,
    formats: Annotated[
        bool, typer.Option("--formats", help="Also write the bundle as COLMAP and transforms.json.")
    ] = False,
    layout: Layout = None,
    name_time: NameTime = None,
    timezone: Timezone = None,
) -> None:
    """Freeze a hold-out, write the bundle that a method is given, and show what it holds."""
    from mappearance.runs import split as library

    splits = library.split(
        holdout,
        out=out,
        data=data,
        preset=preset,
        downscale=downscale,
        validation=validation,
        bundle=bundle,
        formats=formats,
        layout=layout,
        name_time=name_time,
        timezone=timezone,
    )
    library.print_splits(splits)
