"""Each image's conditions while they are worked out, with the source of every value."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any

import pandas as pd

from mappearance.conditions.labels import MAIN_AXES, UNKNOWN
from mappearance.conditions.table import COLUMNS, NUMBERS, SUN


class Facts:
    """The first value offered for an image and a column stays, so the best source goes first."""

    def __init__(self, names: Iterable[str], own_axes: tuple[str, ...] = ()) -> None:
        self.names = sorted(names)
        self.axes = (*MAIN_AXES, *own_axes)
        self.columns = (*COLUMNS[:6], *SUN, *COLUMNS[6:], *own_axes)
        self.sources: dict[str, dict[str, str]] = defaultdict(dict)
        self.dates: dict[str, date] = {}
        """Local days, known for some images whose time is not."""
        self.wall_clocks: dict[str, datetime] = {}
        """EXIF times that no zone places, though their gaps still part sessions."""
        self._values: dict[str, dict[str, Any]] = defaultdict(dict)

    def __getitem__(self, column: str) -> dict[str, Any]:
        """The known values, by image."""
        return self._values[column]

    def offer(self, name: str, source: str, values: Mapping[str, object]) -> None:
        for column, value in values.items():
            if value is not None and name not in self._values[column]:
                self._values[column][name], self.sources[column][name] = value, source

    def frame(self) -> pd.DataFrame:
        """As `Scene.conditions` describes it."""
        index = pd.Index(self.names, name="image", dtype=str)
        columns = {}
        for column in self.columns:
            values = [self[column].get(name) for name in self.names]
            if column in NUMBERS or column in SUN:
                columns[column] = pd.Series(values, index, float)
            else:
                columns[column] = pd.Series([_text(value) for value in values], index, str)
        return pd.DataFrame(columns)


def _text(value: object) -> str:
    if value is None:
        return UNKNOWN
    return value.isoformat() if isinstance(value, datetime) else str(value)
