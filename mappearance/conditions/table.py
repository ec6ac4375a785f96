"""metadata.csv: the values that the user states, checked and matched to images."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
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
_NOT_AXES = {*SUN, "note", "notes", "comment", "comments", "description", "x", "y", "z"}
# Columns of the tables that a run writes, where an axis of the same name would collide.
_RESERVED = {
    *("scene", "protocol", "fold", "baseline", "variant", "seed", "role", "query", "reason"),
    *("novelty", "psnr", "ssim", "lpips_vgg", "lpips_alex"),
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


def read_table(path: Path, images: Iterable[str], faults: Faults) -> Stated:
    sheet = read_sheet(path, ("image", *_OTHER_NAMES["image"]))
    texts = {name: [row[i] for row in sheet.rows.values()] for i, name in enumerate(sheet.columns)}
    _rename(texts)

    index, rows = NameIndex(images), []
    for position, (number, name) in enumerate(zip(sheet.rows, texts.pop("image"), strict=True)):
        matched, rank = _match(clean_name(name), index)
        if not matched:
            faults.warn(f"Rows of {path} match no image.", f"row {number}: {name!r}")
        elif len(matched) > 1 and rank[0]:
            message = f"Rows of {path} could mean several images. Give the path under images/."
            faults.error(message, f"row {number}: {name!r}")
        else:
            rows.append((rank, number, position, matched))
    rows.sort()
    texts = {column: [texts[column][row[2]] for row in rows] for column in texts}
    own_axes = tuple(c for c in texts if c not in COLUMNS and _is_axis(c, texts[c], path, faults))

    values: dict[str, dict[str, object]] = {}
    for column in (column for column in texts if column in COLUMNS or column in own_axes):
        parsed = _parse_column(column, texts[column], sheet.decimal_comma)
        set_by: dict[str, tuple[tuple[int, int], int]] = {}
        for (rank, number, _, matched), text, value in zip(
            rows, texts[column], parsed, strict=True
        ):
            if isinstance(value, ValueError):
                faults.error(f"{path}: a value of `{column}` {value}.", f"row {number}: {text!r}")
                continue
            for name in matched if text else ():  # an empty cell leaves a wider row's value
                image = values.setdefault(name, {})
                if name in set_by and set_by[name][0] == rank and image[column] != value:
                    rivals = f"{path}: rows {set_by[name][1]} and {number} are equally specific"
                    faults.error(f"{rivals}, and differ in `{column}`. Change one.", name)
                image[column], set_by[name] = value, (rank, number)
    return Stated(values, own_axes)


def _rename(texts: dict[str, list[str]]) -> None:
    if {"date", "time"} <= texts.keys() and "timestamp" not in texts:
        pairs = zip(texts.pop("date"), texts.pop("time"), strict=True)
        texts["timestamp"] = [f"{date} {time}".strip() for date, time in pairs]
    for column, others in _OTHER_NAMES.items():
        for other in others:
            if column not in texts and other in texts:
                texts[column] = texts.pop(other)


def _match(name: str, index: NameIndex) -> tuple[list[str], tuple[int, int]]:
    """The images, and a rank: a file beats any glob, and a longer glob beats a shorter one."""
    for form in dict.fromkeys([name, re.sub(r"(?i)^(.*/)?images(_\d+)?/", "", name)]):
        if form in index.names:
            return [form], (1, 0)
        is_glob = literal_length(form) < len(form)
        pattern = form if is_glob else f"{form.rstrip('/')}/*"
        if found := index.glob(pattern):
            return found, (0, literal_length(pattern))
        if not is_glob and (found := index.find(form) or index.in_any_folder(form)):
            return found, (1, 0)
    return [], (0, 0)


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
            return None if text.lower() in cells.BLANKS else parsers[column](text)
        except ValueError as error:
            return error

    return [parse(text) for text in texts]


def _main_label(axis: str, text: str) -> str:
    label = canonical(axis, " ".join(normalize("NFC", text).split()))
    known = VALUES[axis] + (AERIAL,) * (axis == "elevation")
    if axis != "weather" and label not in known:
        raise ValueError(f"is none of {', '.join(known)}. Put other labels in a column of your own")
    return label


def _free_labels(texts: list[str]) -> list[object]:
    """`Dark` and `dark` are one label, spelt the commoner way."""
    texts = [" ".join(normalize("NFC", text).split()) for text in texts]
    counts = Counter(texts)
    spelling = {text.lower(): text for text in sorted(counts, key=lambda t: (counts[t], t))}
    return [None if text.lower() in ("", UNKNOWN) else spelling[text.lower()] for text in texts]
