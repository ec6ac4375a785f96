"""Progress bars and notes, on standard error so that tables can be piped."""

from collections.abc import Iterable
from typing import TypeVar

import rich.console
import rich.progress
from rich.markup import escape

Item = TypeVar("Item")


def plain_console(stderr: bool = False) -> rich.console.Console:
    return rich.console.Console(stderr=stderr, markup=False, highlight=False, emoji=False)


console = plain_console(stderr=True)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    return rich.progress.track(
        items,
        escape(description),
        total=total,
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )


def note(message: str) -> None:
    console.print(message, soft_wrap=True)


def warn(message: str) -> None:
    console.print(f"Warning: {message}", style="yellow", soft_wrap=True)
