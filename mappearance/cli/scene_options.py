"""The options of every command that reads or splits a scene."""

from pathlib import Path
from typing import Annotated

import typer

_PANEL = "Reading the scene"

Data = Annotated[
    Path | None,
    typer.Option(help="A scene, or a folder of scenes.", show_default="the built-in campus"),
]
Holdout = Annotated[
    str, typer.Option(help="A protocol's name or file, or an expression such as winter-night.")
]
Downscale = Annotated[
    int | None, typer.Option(min=1, help="Reduce by this factor, not to the preset's size.")
]
Validation = Annotated[
    bool, typer.Option("--validation", help="Test on a part of training, for tuning.")
]
Layout = Annotated[
    str | None,
    typer.Option(
        help="colmap, transforms, dl3dv, phototourism, wat, nerf-osr or ultrra.",
        show_default="recognised",
        rich_help_panel=_PANEL,
    ),
]
NameTime = Annotated[
    str | None,
    typer.Option(
        help="Where a time stands in the images' names, such as %Y%m%d_%H%M%S.",
        rich_help_panel=_PANEL,
    ),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        help="The zone of times without an offset, such as America/New_York.",
        show_default="from the place",
        rich_help_panel=_PANEL,
    ),
]
