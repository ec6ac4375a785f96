"""Hold-out expressions, such as `winter-night,height>=90&lighting=dark`, and what they match."""

import math
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from mappearance.conditions.labels import MAIN_AXES, UNKNOWN, VALUES, canonical
from mappearance.errors import UserError
from mappearance.faults import did_you_mean, some
from mappearance.protocol.definition import axis_key, shipped_protocols

VIEW_AXES = frozenset({"elevation", "height", "sequence", "building", "device"})
NUMBER_AXES = ("height", "latitude", "longitude", "exposure", "sun_azimuth", "sun_elevation")
AERIAL = ("aerial", "low", "high")
MAX_LENGTH = 10_000
COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_NAMED_TERM = re.compile(r"([^<>=!]*)(>=|<=|!=|==?|>|<)(.*)", re.DOTALL)


class NotInScene(UserError):
    """A sound hold-out that this scene cannot provide. One fold of several is skipped for it."""


def instants(timestamps: Iterable[str], *, local: bool = False) -> np.ndarray:
    """Seconds since 1970, or NaN where unknown. With `local`, as each place's own clock read."""

    def seconds(text: str) -> float:
        time = datetime.fromisoformat(text)
        return (time.replace(tzinfo=UTC) if local else time).timestamp()

    return np.array([np.nan if text == UNKNOWN else seconds(text) for text in timestamps])


@dataclass(frozen=True)
class Term:
    axis: str
    comparison: str
    value: str

    def __str__(self) -> str:
        return f"{self.axis}{self.comparison}{self.value}"

    @property
    def is_range(self) -> bool:
        return self.axis in ("timestamp", *NUMBER_AXES) or self.comparison not in ("=", "!=")

    def match(self, images: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Which images surely match, and for which it cannot be known."""
        if self.is_range:
            values, limit = self.numbers(images)
            unknown = np.isnan(values)
            return COMPARISONS[self.comparison](values, limit) & ~unknown, unknown
        labels = images[self.axis]
        same, vague = [self.value], [UNKNOWN]
        if self.axis == "elevation" and self.value == "aerial":
            same = list(AERIAL)
        elif self.axis == "elevation" and self.value in AERIAL:
            vague.append("aerial")
        unknown = labels.isin(vague).to_numpy()
        return (labels.isin(same).to_numpy() == (self.comparison == "=")) & ~unknown, unknown

    def numbers(self, images: pd.DataFrame) -> tuple[np.ndarray, float]:
        """Each image's place on a range's axis, and the range's limit."""
        try:
            if self.axis == "timestamp":
                return self._times(images)
            if not math.isfinite(limit := float(self.value)):
                raise ValueError
        except ValueError:
            form = "a date as 2024-09-01, 2024-09-01T18:30 or 75%"
            form = form if self.axis == "timestamp" else "a plain number, such as 90 or 2.5"
            raise UserError(f"Cannot read {self.value!r} in {self}. Write {form}.") from None
        return pd.to_numeric(images[self.axis], errors="coerce").to_numpy(float), limit

    def _times(self, images: pd.DataFrame) -> tuple[np.ndarray, float]:
        if self.value.endswith("%"):
            if not 0 < (share := float(self.value[:-1]) / 100) < 1:
                raise ValueError
            times = instants(images["timestamp"])
            starts = pd.Series(times, images.index).groupby(images["session"]).transform("min")
            ordered = np.unique(starts.dropna())
            limit = ordered[max(int(share * len(ordered)), len(ordered) > 1)] if len(ordered) else 0
            return np.where(np.isnan(times), np.nan, starts), limit
        local = datetime.fromisoformat(self.value).tzinfo is None
        times, [limit] = (instants(t, local=local) for t in (images["timestamp"], [self.value]))
        if len(self.value) <= len("2024-09-01"):  # a date stands for its whole day
            return times // 86400, limit // 86400
        return times, limit


Clause = tuple[Term, ...]
"""Terms that must all hold. An expression is clauses, of which any may."""


def match(clauses: Sequence[Clause], images: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which images surely match, and which others might, were their unknown values known."""
    sure, possible = np.zeros((2, len(images)), bool)
    for clause in clauses:
        results = [term.match(images) for term in clause]
        sure |= np.all([matches for matches, _ in results], axis=0)
        possible |= np.all([matches | unknown for matches, unknown in results], axis=0)
    return sure, possible & ~sure


def names_appearance(clause: Clause) -> bool:
    return any(term.axis not in VIEW_AXES for term in clause)


def known_values(images: pd.DataFrame, axis: str) -> list[str]:
    return sorted(set(images[axis].unique()) - {UNKNOWN})


def find_axis(name: str, images: pd.DataFrame) -> str:
    axes = {axis_key(axis): axis for axis in images.columns}
    if axis_key(name) not in axes:
        raise UserError(
            f"The scene has no axis {name!r}.{did_you_mean(axis_key(name), axes)} "
            f"Its axes are {', '.join(axes.values())}; a column in metadata.csv adds one."
        )
    return axes[axis_key(name)]


def parse(text: str, images: pd.DataFrame) -> tuple[Clause, ...]:
    """Read an expression against a scene's conditions, which supply its axes and labels."""
    if len(text) > MAX_LENGTH:
        raise UserError(f"A hold-out may have up to {MAX_LENGTH} characters. Add an axis instead.")
    if text.count('"') % 2:
        raise UserError(f"The hold-out {text!r} opens a quote and does not close it.")
    return tuple(
        tuple(term for part in _cut(clause, "&") for term in _terms(part.strip(), text, images))
        for clause in _cut(text, ",")
    )


def _cut(text: str, separator: str) -> list[str]:
    parts = [""]
    for index, piece in enumerate(text.split('"')):
        first, *rest = [f'"{piece}"'] if index % 2 else piece.split(separator)
        parts[-1] += first
        parts += rest
    return parts


def _terms(part: str, text: str, images: pd.DataFrame) -> list[Term]:
    if not (named := _NAMED_TERM.fullmatch(part)) and all(map(str.strip, part.split("-"))):
        return _bare_terms(part, images)
    if not named or not named[1].strip() or not named[3].strip():
        raise UserError(
            f"The hold-out {text!r} has an incomplete term. "
            "Write terms as winter-night, lighting=dark or height>=90, joined by & or a comma."
        )
    axis = find_axis(named[1].strip(), images)
    term = Term(axis, named[2].replace("==", "="), named[3].strip().strip('"'))
    if term.is_range:
        term.numbers(images)  # refuses a limit that cannot be read
        return [term]
    return [Term(axis, term.comparison, _spelling(axis, term.value, images))]


def _spelling(axis: str, value: str, images: pd.DataFrame) -> str:
    """The value as the scene spells it."""
    values = known_values(images, axis)
    if value in values:
        return value
    value = canonical(axis, value)
    if value.casefold() == UNKNOWN:
        raise UserError(f"`unknown` cannot be held out. State each image's {axis} in metadata.csv.")
    alike = [known for known in values if known.casefold() == value.casefold()]
    return alike[0] if len(alike) == 1 else value


def _bare_terms(part: str, images: pd.DataFrame) -> list[Term]:
    vocabulary = {
        axis: {value.casefold(): value for value in (*VALUES[axis], *images[axis].unique())}
        for axis in MAIN_AXES
    }
    vocabulary["elevation"]["aerial"] = "aerial"

    def meanings(word: str) -> list[Term]:
        spelt = {axis: canonical(axis, word).casefold() for axis in MAIN_AXES}
        found = [axis for axis in MAIN_AXES if spelt[axis] in vocabulary[axis].keys() - {UNKNOWN}]
        return [Term(axis, "=", vocabulary[axis][spelt[axis]]) for axis in found]

    words = [word.strip() for word in part.split("-")]
    terms: list[Term] = []
    most_words = max(value.count("-") for values in vocabulary.values() for value in values) + 1
    start = 0
    while start < len(words):
        # The longest run of words wins: `partly-cloudy` may be one weather.
        ends = range(min(start + most_words, len(words)), start, -1)
        end = next((end for end in ends if meanings("-".join(words[start:end]))), None)
        if end is None:
            known = [value for values in vocabulary.values() for value in values]
            raise UserError(_unknown_word(words, start, known, images))
        first, *others = meanings("-".join(words[start:end]))
        if others:
            raise UserError(f"{first.value!r} is ambiguous. Write {first} or {others[0]}.")
        if any(term.axis == first.axis and term != first for term in terms):
            raise UserError(
                f"No image can be {part!r}: `-` means both. For either, write {','.join(words)}."
            )
        terms.append(first)
        start = end
    return terms


def _unknown_word(words: list[str], index: int, known: list[str], images: pd.DataFrame) -> str:
    whole = "-".join(words)
    named = [axis for axis in images.columns if images[axis].isin([whole]).any()]
    known = sorted(set(known) - {UNKNOWN})
    guesses = ["-".join([*words[:index], value, *words[index + 1 :]]) for value in known]
    hint = did_you_mean(whole, [*guesses, *shipped_protocols()])
    if named and whole != UNKNOWN:
        hint = f" Did you mean '{named[0]}={whole}'?"
    return (
        f"{words[index]!r} is no protocol, season, weather, time of day or elevation.{hint} "
        f"Bare values are {', '.join(known)}; `mappear list` shows the protocols."
    )


def explain_no_match(clause: Clause, images: pd.DataFrame) -> str:
    """What the scene has instead."""
    for term in clause:
        matches, unknown = term.match(images)
        if unknown.all() and term.axis not in NUMBER_AXES and known_values(images, term.axis):
            return f"its values of {term.axis} are {some(known_values(images, term.axis), 12)}."
        if unknown.all():
            return f"no image's {term.axis} is known. State it in metadata.csv."
        if not matches.any() and term.is_range:
            values = images[term.axis].iloc[np.argsort(term.numbers(images)[0])[: (~unknown).sum()]]
            return f"its {term.axis} runs from {values.iloc[0]} to {values.iloc[-1]}."
        if not matches.any():
            values = known_values(images, term.axis)
            misspelt = term.value not in VALUES.get(term.axis, ())
            hint = did_you_mean(term.value, values) if misspelt else ""
            return f"its values of {term.axis} are {some(values, 12)}.{hint}"
    return "each term matches some images, but never the same ones."
