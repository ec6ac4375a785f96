"""Options shared by the commands that train."""

from typing import Annotated

import typer

BASELINE_HELP = "A name from `mappear list`, or the YAML file of your own method."

Baselines = Annotated[
    list[str] | None,
    typer.Option("--baseline", metavar="NAME", help=f"{BASELINE_HELP} May be repeated."),
]
Preset = Annotated[
    str, typer.Option("--preset", metavar="NAME", help="quick, standard, full or a YAML file.")
]
Seeds = Annotated[
    list[int] | None,
    typer.Option("--seed", metavar="N", help="The seed, 0 by default. May be repeated."),
]
Steps = Annotated[
    int | None, typer.Option("--steps", metavar="N", help="Training steps, not the preset's.")
]
Device = Annotated[str, typer.Option("--device", metavar="NAME", help="auto, cpu or cuda.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting; `mappear list NAME` shows them. May be repeated.",
    ),
]
