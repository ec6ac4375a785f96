"""Labels of whole scenes, from a table beside them, such as DL3DV's."""

import re
from functools import lru_cache
from pathlib import Path

from mappearance.conditions.cells import BLANKS
from mappearance.conditions.sheet import read_sheet

TABLES = ("scene_labels.csv", "benchmark-meta.csv")

# DL3DV's columns are recognised by their values, whatever they are called.
_DL3DV = (
    (r"bd", "environment", "indoor"),
    (r"unbd", "environment", "outdoor"),
    (r"(abs|somehow)[ -]non-?reflection", "reflection", "less"),
    (r"(abs|somehow)[ -]reflection", "reflection", "more"),
    (r"(abs|somehow)[ -]non-?transparent", "transparency", "less"),
    (r"(abs|somehow)[ -]transparent", "transparency", "more"),
    (r"[nmha]light", "lighting", None),
)


def read_scene_labels(root: Path) -> dict[str, str]:
    """The scene's row in a table in the folder above it."""
    labels: dict[str, str] = {}
    for path in (root.parent / name for name in reversed(TABLES)):
        if path.is_file():
            labels |= _read(path, path.stat().st_mtime_ns).get(root.name, {})
    return labels


@lru_cache(maxsize=4)
def _read(path: Path, _modified: int) -> dict[str, dict[str, str]]:
    scenes = {}
    for row in read_sheet(path, ("hash", "scene")).records():
        name = row.pop("hash" if "hash" in row else "scene")
        row.pop("texture_frequency", None)  # the measurement behind the label `frequency`
        scenes[name] = dict(_label(*cell) for cell in row.items() if cell[1].lower() not in BLANKS)
    return scenes


def _label(column: str, text: str) -> tuple[str, str]:
    for spelling, axis, value in _DL3DV:
        if re.fullmatch(spelling, text.lower()):
            return axis, value or text.lower()
    return column, text
