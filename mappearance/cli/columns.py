"""Plain aligned text, for commands that must start quickly."""

import shutil
import textwrap
from collections.abc import Sequence


def print_columns(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """Only the last column wraps."""
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    for *keys, text in rows:
        lead = indent + "".join(map(str.ljust, keys, widths))
        room = max(40, shutil.get_terminal_size((100, 24)).columns - len(lead))
        lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
        print(lead + f"\n{' ' * len(lead)}".join(lines))
