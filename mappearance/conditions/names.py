"""Finds the images that a name or a glob in someone's file means."""

import fnmatch
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

_WILDCARD = re.compile(r"[*?]|\[.+?\]")


def clean_name(name: str) -> str:
    """One spelling for a path, whichever system wrote it."""
    return unicodedata.normalize("NFC", name.replace("\\", "/")).removeprefix("./")


def _stem(name: str) -> str:
    return re.sub(r"\.[^./]+$", "", name)


def literal_length(pattern: str) -> int:
    return len(_WILDCARD.sub("", pattern))


class NameIndex:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)

    def find(self, name: str) -> list[str]:
        """The image of that name, or else those that differ from it in case or extension."""
        if name in self.names:
            return [name]
        name = name.lower()
        whole, stems = self._by_spelling
        return whole.get(name) or stems.get(name) or stems.get(_stem(name), [])

    def in_any_folder(self, name: str) -> list[str]:
        return self._by_file_name.get(name.lower(), [])

    def glob(self, pattern: str) -> list[str]:
        """In any case. `*` crosses folders, and `**/` may stand for no folder."""
        pattern = pattern.lower().replace("**/*", "*")
        start = _WILDCARD.split(pattern)[0]
        first, last = (bisect_left(self._sorted, (start + end,)) for end in ("", "\U0010ffff"))
        if first == last:  # compiling a pattern for each row of a long table would take seconds
            return []
        forms = {pattern.replace("**/", "*/"), pattern.replace("**/", "")}
        matches = re.compile("|".join(map(fnmatch.translate, forms))).match
        return [name for lower, name in self._sorted[first:last] if matches(lower)]

    @cached_property
    def _sorted(self) -> list[tuple[str, str]]:
        return sorted((name.lower(), name) for name in self.names)

    @cached_property
    def _by_spelling(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        whole, stems = defaultdict(list), defaultdict(list)
        for lower, name in self._sorted:
            whole[lower].append(name)
            stems[_stem(lower)].append(name)
        return whole, stems

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for lower, name in self._sorted:
            found[lower.rpartition("/")[2]].append(name)
        return found
