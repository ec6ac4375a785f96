"""Our own CSV tables: text comes back as it was written, and no cell runs as a formula."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mappearance.errors import UserError
from mappearance.files import atomic

# Quotes before the sign count too, so that a label which really starts with one comes back whole.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def escape(cell: object) -> object:
    """Put a quote before text that a spreadsheet would compute."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns, without the index."""
    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        safe[name] = frame[name].map(escape)
    with atomic(path) as scratch:
        # With both characters in the line ending, a cell that holds either is quoted.
        safe.rename(columns=escape).to_csv(
            scratch, index=False, lineterminator="\r\n", compression=None
        )


def read_csv(path: Path, numeric: Iterable[str] = ()) -> pd.DataFrame:
    """Every column is text, except those of `numeric` that exist, where an empty cell is NaN."""
    numeric = set(numeric)
    try:
        frame = pd.read_csv(path, dtype=str, na_filter=False).rename(columns=unescape)
        for name, cells in frame.items():
            frame[name] = _numbers(cells) if name in numeric else cells.map(unescape)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. Restore it or make it again.") from error
    return frame


def _numbers(cells: pd.Series) -> pd.Series:
    whole = cells.str.fullmatch(r"-?\d{1,18}").all()
    # `pd.to_numeric` can be off in the last digit.
    return cells.map(lambda cell: int(cell) if whole else float(cell or "nan"))
