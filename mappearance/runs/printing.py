"""Plain tables on standard output, in which a user's labels stay text."""

from collections.abc import Iterable

import pandas as pd
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from mappearance.progress import plain_console


def as_table(title: str, frame: pd.DataFrame, labels: int) -> Table:
    """The first `labels` columns hold words, and the rest numbers."""
    table = Table(title=title, title_justify="left", title_style="bold", box=None, pad_edge=False)
    table.min_width = len(title)
    for index, name in enumerate(frame.columns):
        table.add_column(Text(name), justify="left" if index < labels else "right", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(str(cell)) for cell in row))
    return table


def print_parts(parts: Iterable[RenderableType], style: str | None = None) -> None:
    console = plain_console()
    for part in parts:
        console.print(part, style=style, soft_wrap=isinstance(part, str))
