"""What is wrong with a user's input, gathered so that it can all be said at once."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from mappearance.errors import UserError

# File names can hold terminal escapes, and bytes that are not text.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def some(names: Iterable[object], most: int = 5, separator: str = ", ") -> str:
    """The first few, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(map(str, names[:most])) + more


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing if no choice is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


class Faults:
    """Errors stop a scene from being used; warnings do not. Cases of one fault share a line."""

    def __init__(self) -> None:
        self._errors: dict[str, list[str]] = defaultdict(list)
        self._warnings: dict[str, list[str]] = defaultdict(list)

    def error(self, message: str, *cases: str) -> None:
        self._errors[message].extend(cases)

    def warn(self, message: str, *cases: str) -> None:
        self._warnings[message].extend(cases)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record a UserError, and go on after the block."""
        try:
            yield
        except UserError as error:
            self.error(str(error))

    @property
    def errors(self) -> tuple[str, ...]:
        return _lines(self._errors)

    @property
    def warnings(self) -> tuple[str, ...]:
        return _lines(self._warnings)

    def raise_errors(self) -> None:
        if errors := self.errors:
            raise UserError(some(errors, 20, "\n"))


def _lines(faults: dict[str, list[str]]) -> tuple[str, ...]:
    lines = (f"{text} ({some(cases)})" if cases else text for text, cases in faults.items())
    return tuple(_UNPRINTABLE.sub("?", line) for line in lines)
