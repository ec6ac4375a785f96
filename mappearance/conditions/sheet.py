"""A table as people save it (CSV, TSV or .xlsx), as rows of text under a tidy header."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any

from mappearance.errors import UserError
from mappearance.limits import MAX_TABLE_BYTES, MAX_TABLE_COLUMNS, MAX_TABLE_ROWS, MIB, check_size
from mappearance.tables import unescape

_TITLE_ROWS = 100
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")


@dataclass(frozen=True)
class Sheet:
    columns: list[str]
    rows: dict[int, list[str]]
    """By the number that a spreadsheet shows. Each has a cell for every column."""

    def records(self) -> Iterator[dict[str, str]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows.values())


def column_name(cell: str) -> str:
    """`Time of day` is `time_of_day`, `timeOfDay` too, and `Height (m)` is `height`."""
    name = re.sub(r"[(\[](m|metres|meters|°|deg|degrees)[)\]]$", "", _tidy(cell), flags=re.I)
    name = re.sub(r"[\s_-]+", "_", name.strip("#*: ")).lower()
    return {"timeofday": "time_of_day", "time_stamp": "timestamp"}.get(name, name)


def read_sheet(path: Path, keys: Sequence[str]) -> Sheet:
    """The table under the row that names one of `keys`, by preference the first."""
    check_size(path, MAX_TABLE_BYTES)
    try:
        for rows in _workbook(path) if path.suffix.lower() == ".xlsx" else _text(path):
            numbered = enumerate(rows, 1)
            head = list(islice(numbered, _TITLE_ROWS))
            headers = [[column_name(c) for c in row[: MAX_TABLE_COLUMNS + 1]] for _, row in head]
            if found := [i for i, header in enumerate(headers) if not set(keys).isdisjoint(header)]:
                # A title such as `File:,visits.xlsx` is narrower than the header.
                at = max(found, key=lambda i: (keys[0] in headers[i], sum(map(bool, headers[i]))))
                return _table(path, headers[at], chain(head[at + 1 :], numbered))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as “CSV UTF-8” or .xlsx.") from error
    except (OSError, csv.Error) as error:
        raise UserError(f"Cannot read {path}: {error}. Mend it or save it again.") from error
    raise UserError(f"{path} has no header row with the column `{keys[0]}`. Add one.")


def _tidy(cell: str) -> str:
    return _INVISIBLE.sub("", cell).strip()


def _table(path: Path, header: list[str], numbered: Iterator[tuple[int, list[str]]]) -> Sheet:
    named = [index for index, name in enumerate(header) if name]
    columns = [header[index] for index in named]
    if len(columns) > MAX_TABLE_COLUMNS:
        raise UserError(f"{path} has over {MAX_TABLE_COLUMNS} columns, the limit.")
    if twice := sorted({name for name in columns if columns.count(name) > 1}):
        raise UserError(f"{path} has the column `{twice[0]}` twice. Remove or rename one.")
    rows = {}
    for number, row in numbered:
        cells = [unescape(_tidy(cell)) for cell in row]
        if any(cells[len(header) :]):
            raise UserError(
                f"{path}, row {number}, has more cells than the header. "
                "Put quotes round a value that holds the separator, or name the column."
            )
        cells += [""] * (len(header) - len(cells))
        if any(cells) and not all(column_name(cells[i]) == header[i] for i in named):  # a repeat
            rows[number] = [cells[index] for index in named]
        if len(rows) > MAX_TABLE_ROWS:
            raise UserError(f"{path} has over {MAX_TABLE_ROWS:,} rows, the limit. Use globs.")
    return Sheet(columns, rows)


def _text(path: Path) -> Iterator[Iterable[list[str]]]:
    """The file as each separator would divide it, the commonest in its head first."""
    text = path.read_text(encoding="utf-8-sig")
    head = text[:20_000]
    for separator in sorted(",;\t|", key=head.count, reverse=True):
        yield _split(text, separator)


def _split(text: str, separator: str) -> Iterator[list[str]]:
    # An open quote at the end would otherwise swallow the rows after it without a word.
    end = "\0"
    rows = csv.reader(io.StringIO(f"{text}\n{end}"), delimiter=separator, skipinitialspace=True)
    for number, row in enumerate(rows, 1):
        if row != [end] and row and row[-1].endswith(end):
            raise csv.Error(f"a quote in row {number} is never closed")
        yield [] if row == [end] else row


def _workbook(path: Path) -> Iterator[Iterable[list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                raise ValueError(f"it unpacks to over {MAX_TABLE_BYTES // MIB} MiB, the limit")
        workbook = openpyxl.load_workbook(path, data_only=True)
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise UserError(f"Cannot read {path}: {error}. Save it again as .xlsx or CSV.") from error
    for sheet in workbook.worksheets:
        if sheet.max_row > 2 * MAX_TABLE_ROWS or sheet.max_column > 2 * MAX_TABLE_COLUMNS:
            raise UserError(f"{path} has cells far outside a table's limits. Save it as CSV.")
        rows = [[_cell_text(cell) for cell in row] for row in sheet.iter_rows()]
        for merged in sheet.merged_cells.ranges:  # a label that spans several rows
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        yield rows


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format:
        value = value.date()
    return "" if value is None else str(value)
