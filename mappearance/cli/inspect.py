from pathlib import Path
from typing import Annotated

import typer

from mappearance.cli.scene_options import Data, Layout, NameTime, Timezone
from mappearance.errors import UserError


def inspect(
    data: Data = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write each image's conditions, as a metadata.csv ready to edit."),
    ] = None,
    decode: Annotated[
        bool, typer.Option("--decode", help="Decode every photograph, to find damage inside files.")
    ] = False,
    texture: Annotated[
        bool, typer.Option(help="Measure DL3DV's texture frequency on 100 frames.")
    ] = True,
    layout: Layout = None,
    name_time: NameTime = None,
    timezone: Timezone = None,
) -> None:
    """List a scene's faults, the conditions it covers and the hold-outs it supports."""
    from mappearance.runs.inspect import inspect, print_inspection

    inspection = inspect(
        data,
        out=out,
        decode=decode,
        texture=texture,
        layout=layout,
        name_time=name_time,
        timezone=timezone,
    )
    print_inspection(inspection)
    if inspection.written:
        print(f"Wrote {out}")
    if inspection.errors:
        unwritten = f"\n{out} was not written." if out and not inspection.written else ""
        raise UserError("\n".join(["Mend these before a run:", *inspection.errors]) + unwritten)
