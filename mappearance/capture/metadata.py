"""Adding rows to a scene's metadata.csv, which the user may have edited since the last visit."""

import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from mappearance.conditions.sessions import GAP
from mappearance.conditions.sheet import read_sheet
from mappearance.conditions.table import NUMBERS, find_table, read_table
from mappearance.errors import UserError
from mappearance.faults import Faults
from mappearance.scene.images import list_files
from mappearance.scene.load import Survey
from mappearance.tables import write_csv

COLUMNS = ("image", "timestamp", *NUMBERS, "session", "sequence", "device")

Row = dict[str, object]


def read_rows(scene: Path) -> list[Row]:
    """The table's rows. Refuses a table whose meaning would change if it were written again."""
    faults = Faults()
    if (path := find_table(scene, faults)) is None:
        return []
    remedy = f"Save it as metadata.csv, with commas and the column names {', '.join(COLUMNS)}."
    sheet = read_sheet(path, ["image"])
    rows: list[Row] = []
    for record in sheet.records():
        rows.append(dict(record))
        for column in record.keys() & NUMBERS:
            with suppress(ValueError):  # so that a minus sign is not quoted as a formula's
                rows[-1][column] = float(record[column].replace(",", "."))
    names = list_files(scene / "images")
    before = read_table(path, names, faults)
    faults.raise_errors()
    with tempfile.TemporaryDirectory() as scratch:
        write_rows(Path(scratch), rows)
        after = read_table(Path(scratch) / "metadata.csv", names, Faults())
    if path.name != "metadata.csv" or after.values != before.values:
        raise UserError(f"Rows cannot be added to {path} as it stands. {remedy}")
    return rows


def write_rows(scene: Path, rows: Iterable[Mapping[str, object]]) -> None:
    table = pd.DataFrame(list(rows), dtype=object)
    columns = [*COLUMNS, *(column for column in table if column not in COLUMNS)]
    write_csv(table.reindex(columns=columns), scene / "metadata.csv")


def sessions_for(names: Collection[str], survey: Survey) -> dict[str, str]:
    """The sessions that the scene derives for these images, except that a later clip of a visit
    joins the session which the earlier clips already state."""
    facts = survey.facts
    table = survey.scene.conditions.loc[list(facts["timestamp"])]
    times = pd.Series({name: moment.timestamp() for name, moment in facts["timestamp"].items()})
    stated = table[[facts.sources["session"][name] == "table" for name in table.index]]
    axes = [axis for axis in facts.axes if axis != "elevation"]
    sessions: dict[str, str] = {}
    for session, group in (
        table[table.index.isin(names)].drop(stated.index, errors="ignore").groupby("session")
    ):
        start, end, gap = times[group.index].min(), times[group.index].max(), GAP.total_seconds()
        near = times[stated.index].between(start - gap, end + gap, inclusive="neither")
        earlier = stated["session"][near & (stated[axes] == group[axes].iloc[0]).all(axis=1)]
        sessions |= dict.fromkeys(group.index, earlier.iloc[0] if len(earlier) else session)
    return sessions
