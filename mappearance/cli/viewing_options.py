"""Options shared by the commands that open a trained baseline."""

from pathlib import Path
from typing import Annotated

import typer

from mappearance.errors import UserError


def _choice(metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Which model")


Run = Annotated[Path, typer.Argument(help="A folder that `mappear eval` or `sweep` wrote.")]
Baseline = Annotated[str | None, _choice("NAME", "By default the best conditioned one.")]
Variant = Annotated[str | None, _choice("TEXT", "What --set changed, as the tables name it.")]
Seed = Annotated[int | None, _choice("N", "By default the lowest.")]
Fold = Annotated[str | None, _choice("NAME", "A fold, a scene or a folder in the run.")]
At = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="A time on the scene's clocks, such as '2024-06-21 07:00', or conditions such as "
        "winter-night. By default the view's own.",
    ),
]
Weather = Annotated[
    str | None, typer.Option(metavar="LABEL", help="clear, cloudy or a label of the scene's.")
]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="AXIS=VALUE", help="Any other label. May be repeated."),
]


def parse_labels(texts: list[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in texts or ():
        axis, _, value = (part.strip() for part in text.partition("="))
        if not value or labels.setdefault(axis, value) != value:
            raise UserError(f"Cannot use --label {text!r}. Give each axis once, as AXIS=VALUE.")
    return labels
