"""When and where a video was taken, from its container's tags or a DJI `.SRT` beside it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np

from mappearance.progress import warn

EARLIEST_YEAR = 1990
"""A clock that was never set says 1904 or 1970."""
MAX_FIX_AGE_S = 3.0

_NUMBER = r"([-+]?\d+(?:\.\d+)?)"
_CUE = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{3}) *-->")
_CLOCK = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.](\d{3}))?")
_LATITUDE = re.compile(rf"latitude *: *{_NUMBER}")
_LONGITUDE = re.compile(rf"longt?itude *: *{_NUMBER}")  # some firmware spells it so
_LONGITUDE_FIRST = re.compile(rf"(?:GPS|RTK) *\( *{_NUMBER}, *{_NUMBER}")
# Each of these is above the take-off point. `altitude` and `abs_alt` are not.
_HEIGHT = re.compile(rf"(?:rel_alt *: *|BAROMETER[:(] *|\bH ){_NUMBER}")
_ISO_6709 = re.compile(r"([-+]\d\d(?:\.\d+)?)([-+]\d{3}(?:\.\d+)?)")


@dataclass(frozen=True)
class Telemetry:
    start: datetime | None = None
    """Without a zone if it comes from a drone's own clock."""
    device: str | None = None
    place: tuple[float, float] = (np.nan, np.nan)
    """Latitude and longitude of the clip as a whole."""
    track: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    """Rows of seconds, latitude, longitude and height."""

    def at(self, seconds: float) -> tuple[float, float, float]:
        """Latitude, longitude and height, each NaN where it is not known."""
        if self._series[0].size:
            return self._read(0, seconds), self._read(1, seconds), self.height(seconds)
        return *self.place, self.height(seconds)

    def height(self, seconds: float) -> float:
        return self._read(2, seconds)

    @cached_property
    def _series(self) -> list[np.ndarray]:
        """For each quantity, the times at which it is known and its values then."""
        return [self.track[np.isfinite(self.track[:, c])][:, [0, c]].T.copy() for c in (1, 2, 3)]

    def _read(self, quantity: int, seconds: float) -> float:
        times, values = self._series[quantity]
        after = int(np.searchsorted(times, seconds))
        near = slice(max(after - 1, 0), after + 1)
        if np.abs(times[near] - seconds).min(initial=np.inf) > MAX_FIX_AGE_S:
            return np.nan
        return float(np.interp(seconds, times[near], values[near]))


def read_telemetry(video: Path, tags: Mapping[str, str]) -> Telemetry:
    # PyAV gives bytes that are not UTF-8 as surrogates, which no table could be written with.
    tags = {
        key.lower().removeprefix("com.apple.quicktime."): text.encode(errors="replace").decode()
        for key, text in tags.items()
    }
    location = _ISO_6709.match(tags.get("location.iso6709") or tags.get("location", ""))
    place = _place(*map(float, location.groups())) if location else (np.nan, np.nan)
    make = tags.get("make") or tags.get("com.android.manufacturer", "")
    model = tags.get("model") or tags.get("com.android.model", "")
    device = f"{make} {model}".strip() or None
    for suffix in (".SRT", ".srt"):
        if video.with_suffix(suffix).is_file():
            start, track = read_srt(video.with_suffix(suffix))
            return Telemetry(start or _container_start(tags), device, place, track)
    return Telemetry(_container_start(tags), device, place)


def _container_start(tags: Mapping[str, str]) -> datetime | None:
    # Apple's own tag has the local offset, and survives an export that resets the other.
    for key in ("creationdate", "creation_time"):
        try:
            # FFmpeg joins the values of a tag that the file holds twice.
            start = datetime.fromisoformat(tags.get(key, "").partition(";")[0])
        except ValueError:
            continue
        if start.year >= EARLIEST_YEAR:
            return start if start.tzinfo else start.replace(tzinfo=UTC)
    return None


def _place(latitude: float, longitude: float) -> tuple[float, float]:
    """A receiver without a fix reports zeros."""
    valid = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return (latitude, longitude) if valid else (np.nan, np.nan)


def read_srt(path: Path) -> tuple[datetime | None, np.ndarray]:
    """The local time of the first frame, and the track."""
    parts = _CUE.split(path.read_text(encoding="utf-8", errors="replace"))[1:]
    start, rows = None, []
    for index in range(0, len(parts), 5):
        *cue, text = parts[index : index + 5]
        seconds = float(np.dot([int(part) for part in cue], (3600, 60, 1, 0.001)))
        if start is None and (clock := _clock(text)):
            start = clock - timedelta(seconds=seconds)
        height = _HEIGHT.search(text)
        rows.append((seconds, *_fix(text), float(height[1]) if height else np.nan))
    track = np.array(sorted(rows)).reshape(-1, 4)
    if not np.isfinite(track[:, 1:]).any():
        warn(f"{path} has no position or height in a layout of DJI's, so the frames get none.")
    return start, track


def _clock(text: str) -> datetime | None:
    if not (found := _CLOCK.search(text)):
        return None
    year, month, day, hour, minute, second, milliseconds = map(int, found.groups("0"))
    try:
        clock = datetime(year, month, day, hour, minute, second, 1000 * milliseconds)
    except ValueError:
        return None
    return clock if year >= EARLIEST_YEAR else None


def _fix(text: str) -> tuple[float, float]:
    if (latitude := _LATITUDE.search(text)) and (longitude := _LONGITUDE.search(text)):
        return _place(float(latitude[1]), float(longitude[1]))
    if both := _LONGITUDE_FIRST.search(text):
        return _place(float(both[2]), float(both[1]))
    return np.nan, np.nan
