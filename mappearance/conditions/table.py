"""metadata.csv: the values that the user states, checked and matched to images."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from mappearance.conditions import cells
from mappearance.conditions.labels import AERIAL, MAIN_AXES, UNKNOWN, VALUES, canonical
from mappearance.conditions.names import NameIndex, clean_name, literal_length
from mappearance.conditions.sheet import read_sheet
from mappearance.faults import Faults

NUMBERS = ("latitude", "longitude", "height", "exposure")
NAMES = ("session", "sequence", "building", "device")
COLUMNS = ("timestamp", "timezone", *NUMBERS, *NAMES, *MAIN_AXES)
SUN = ("sun_azimuth", "sun_elevation")
SOURCES = (
    "table",
    "dataset",
    "name",
    "option",
    "exif",
    "gps",
    "site",
    "poses",
    "folder",
    "derived",
)

_OTHER_NAMES = {
    "image": ("images", "image_name", "image_path", "filename", "file_name", "file", "file_path"),
    "timestamp": ("datetime", "date_time", "date", "time"),
    "timezone": ("time_zone", "tz"),
    "latitude": ("lat",),
    "longitude": ("lon", "lng", "long"),
}
_NOT_AXES = {*SUN, "note", "notes", "comment", "comments", "remarks", "description", "x", "y", "z"}
# Columns of the tables that a run writes, where an axis of the same name would collide.
_RESERVED = {
    *("scene", "protocol", "fold", "baseline", "variant", "seed", "role", "query", "reason"),
    *("novelty", "all", "psnr", "ssim", "lpips_vgg", "lpips_alex"),
}
_FEW_LABELS = 12


@dataclass
class Stated:
    values: dict[str, dict[str, object]] = field(default_factory=dict)
    """By image, then by column."""
    own_axes: tuple[str, ...] = ()


def find_table(root: Path, faults: Faults) -> Path | None:
    order = ["metadata.csv", "metadata.tsv", "metadata.xlsx"]
    found = [path for path in sorted(root.glob("[mM]*")) if path.name.lower() in order]
    found.sort(key=lambda path: order.index(path.name.lower()))
    for other in found[1:]:
        faults.warn(f"{other} is ignored, because {found[0].name} is read. Keep only one.")
    return found[0] if found else None


class _Row(NamedTuple):
    number: int
    position: int
    images: frozenset[str]
    precision: float
    """How much of the name is written out, which ranks rows that match the same images."""


def read_table(path: Path, images: Iterable[str], faults: Faults) -> Stated:
    sheet = read_sheet(path, ("image", *_OTHER_NAMES["image"]))
    texts = {name: [row[i] for row in sheet.rows.values()] for i, name in enumerate(sheet.columns)}
    _rename(texts)

    index, rows = NameIndex(images), []
    match = cache(lambda name: _match(clean_name(name), index))
    for position, (number, name) in enumerate(zip(sheet.rows, texts.pop("image"), strict=True)):
        matched, precision = match(name)
        if not matched:
            faults.warn(f"Rows of {path} match no image.", f"row {number}: {name!r}")
        elif len(matched) > 1 and precision == math.inf:
            message = f"Rows of {path} could mean several images. Give the path under images/."
            faults.error(message, f"row {number}: {name!r}")
        else:
            rows.append(_Row(number, position, matched, precision))
    rows.sort(key=lambda row: (-len(row.images), row.precision))
    texts = {column: [texts[column][row.position] for row in rows] for column in texts}
    own_axes = tuple(c for c in texts if c not in COLUMNS and _is_axis(c, texts[c], path, faults))

    decimal_comma = any(cells.has_decimal_comma(t) for c in NUMBERS for t in texts.get(c, ()))
    values: dict[str, dict[str, object]] = defaultdict(dict)
    for column in (column for column in texts if column in COLUMNS or column in own_axes):
        parsed, filled = _parse_column(column, texts[column], decimal_comma), []
        for row, text, value in zip(rows, texts[column], parsed, strict=True):
            if isinstance(value, ValueError):
                case = f"row {row.number}: {text!r}"
                faults.error(f"{path}: a value of `{column}` {value}.", case)
            elif text:  # an empty cell leaves a wider row's value
                filled.append((row, value))
        winners, rivals = _most_specific(filled)
        for name, (_, value) in winners.items():
            values[name][column] = value
        for one, other in sorted(rivals):
            faults.error(
                f"{path}: rows give one image different values of `{column}`, and neither is the "
                "more specific. Change one, or add a narrower row.",
                f"rows {one} and {other}",
            )
    return Stated(values, own_axes)


def _most_specific(
    cells: list[tuple[_Row, object]],
) -> tuple[dict[str, tuple[_Row, object]], set[tuple[int, int]]]:
    """From the widest row to the narrowest: each image's last word, and the undecided pairs."""

    @cache
    def narrows(row: _Row, wider: _Row) -> bool:
        same = row.images == wider.images
        return row.precision > wider.precision if same else row.images < wider.images

    winners: dict[str, tuple[_Row, object]] = {}
    rivals: dict[str, tuple[int, int]] = {}
    for row, value in cells:
        for name in row.images:
            if earlier := winners.get(name):
                if narrows(row, earlier[0]):
                    rivals.pop(name, None)
                elif value != earlier[1]:
                    rivals[name] = earlier[0].number, row.number
            winners[name] = row, value
    return winners, set(rivals.values())


def _rename(texts: dict[str, list[str]]) -> None:
    if {"date", "time"} <= texts.keys() and "timestamp" not in texts:
        pairs = zip(texts.pop("date"), texts.pop("time"), strict=True)
        texts["timestamp"] = [f"{date} {time}".strip() for date, time in pairs]
    for column, others in _OTHER_NAMES.items():
        for other in others:
            if column not in texts and other in texts:
                texts[column] = texts.pop(other)


def _match(name: str, index: NameIndex) -> tuple[frozenset[str], float]:
    """The images that a cell means: a file, a folder or a glob. A file's precision is infinite."""
    for form in dict.fromkeys([name, re.sub(r"(?i)^(.*/)?images(_\d+)?/", "", name)]):
        if form in index.names:
            return frozenset([form]), math.inf
        is_glob = literal_length(form) < len(form)
        pattern = form if is_glob else f"{form.rstrip('/')}/*"
        if found := index.glob(pattern):
            return frozenset(found), literal_length(pattern)
        if found := index.find(form) or index.in_any_folder(form):
            return frozenset(found), math.inf
    return frozenset(), 0


def _is_axis(column: str, texts: list[str], path: Path, faults: Faults) -> bool:
    labels = {text.lower() for text in texts} - {""}
    written_by_inspect = column.endswith("_source") and labels <= set(SOURCES)
    if not labels or column in _NOT_AXES or written_by_inspect:
        return False
    measured = any(re.fullmatch(r"-?\d+[.,]\d+", label) for label in labels)
    if len(labels) > _FEW_LABELS and (measured or len(labels) > sum(map(bool, texts)) / 2):
        faults.warn(f"Columns of {path} hold measurements or names, and are no axes.", column)
        return False
    if column in _RESERVED:
        faults.error(f"{path}: results have their own column `{column}`. Rename this one.")
    return column not in _RESERVED


def _parse_column(column: str, texts: list[str], decimal_comma: bool) -> list[object]:
    """For each cell its value, None if it is not known, or the ValueError that it deserves."""
    if column == "timestamp":
        return [ValueError(t.problem) if t.problem else t.moment for t in cells.parse_times(texts)]
    parsers: dict[str, Callable[[str], object]] = {
        "timezone": cells.parse_zone,
        "latitude": lambda text: cells.parse_degrees(text, "ns"),
        "longitude": lambda text: cells.parse_degrees(text, "ew"),
        "height": lambda text: cells.parse_height(text, decimal_comma),
        "exposure": lambda text: cells.parse_number(text, decimal_comma),
    }
    if column in MAIN_AXES:
        parsers[column] = lambda text: _main_label(column, text)
    if column not in parsers:
        return _free_labels(texts)

    @cache
    def parse(text: str) -> object:
        try:
            return None if text.lower() in cells.BLANKS else parsers[column](_plain(text))
        except ValueError as error:
            return error

    return [parse(text) for text in texts]


def _plain(text: str) -> str:
    return " ".join(normalize("NFKC", text).split())


def _main_label(axis: str, text: str) -> str:
    label = canonical(axis, text)
    known = VALUES[axis] + (AERIAL,) * (axis == "elevation")
    if axis != "weather" and label not in known:
        raise ValueError(f"is none of {', '.join(known)}. Put other labels in a column of your own")
    return label


def _free_labels(texts: list[str]) -> list[object]:
    """`Dark` and `dark` are one label, spelt the commoner way."""
    texts = [_plain(text) for text in texts]
    counts = Counter(texts)
    spelling = {text.lower(): text for text in sorted(counts, key=lambda t: (counts[t], t))}
    return [None if text.lower() in ("", UNKNOWN) else spelling[text.lower()] for text in texts]
