"""Turns metadata into the numbers that appearance models compare and regress on."""

import calendar
import math
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property

import numpy as np

from mappearance.bundle import Bundle, Metadata

Input = Callable[[Metadata], np.ndarray | None]
"""A vector, or None where the value is unknown or has no counterpart in training."""

TIMED = ("time_of_year", "clock", "sun", "moment")
"""The inputs that follow from a timestamp and a place."""

_LEEWAY = 2
_SUN_ELEVATIONS = (-12, -3, 6, 20, 50)  # night, twilight, and a low, middling and high sun


def input_names(bundle: Bundle) -> list[str]:
    return list(
        dict.fromkeys(
            [
                *TIMED,
                "device",
                "exposure",
                "season",
                "weather",
                "time_of_day",
                "elevation",
                *bundle.labels,
            ]
        )
    )


def when(metadata: Metadata) -> datetime | None:
    return datetime.fromisoformat(metadata["timestamp"]) if "timestamp" in metadata else None


def seconds(metadata: Metadata) -> float:
    return time.timestamp() if (time := when(metadata)) else math.nan


def share_of_year(time: datetime) -> float:
    return (time.timetuple().tm_yday - 1 + share_of_day(time)) / (365 + calendar.isleap(time.year))


def share_of_day(time: datetime) -> float:
    return (time.hour + time.minute / 60 + time.second / 3600) / 24


def on_circle(share: float) -> np.ndarray:
    return np.array([math.cos(math.tau * share), math.sin(math.tau * share)])


def sun_direction(metadata: Metadata) -> np.ndarray | None:
    """Towards the sun: east, north, up."""
    if "sun_elevation" not in metadata or "sun_azimuth" not in metadata:
        return None
    elevation = math.radians(metadata["sun_elevation"])
    north, east = math.cos(elevation) * on_circle(metadata["sun_azimuth"] / 360)
    return np.array([east, north, math.sin(elevation)])


def sunlit(metadata: Metadata) -> float:
    """From 0 with the sun on the horizon to 1 once it is clear of it."""
    return min(max(metadata.get("sun_elevation", 0) / 4, 0), 1)


def time_of_year(metadata: Metadata) -> np.ndarray | None:
    """Two harmonics: enough to tell four seasons apart, and too few to single out a day."""
    if time := when(metadata):
        return np.concatenate([on_circle(share_of_year(time)), on_circle(2 * share_of_year(time))])
    return None


def clock(metadata: Metadata) -> np.ndarray | None:
    return on_circle(share_of_day(time)) if (time := when(metadata)) else None


def sun_height(metadata: Metadata) -> np.ndarray | None:
    if "sun_elevation" not in metadata:
        return None
    knots = np.eye(len(_SUN_ELEVATIONS))
    return np.array([np.interp(metadata["sun_elevation"], _SUN_ELEVATIONS, knot) for knot in knots])


def sunlight(metadata: Metadata) -> np.ndarray | None:
    direction = sun_direction(metadata)
    return None if direction is None else sunlit(metadata) * np.append(direction, 1)


def exposure(metadata: Metadata) -> np.ndarray | None:
    return np.log([metadata["exposure"]]) if metadata.get("exposure", 0) > 0 else None


def label(axis: str, views: Sequence[Metadata]) -> Input:
    seen = np.array(sorted({str(view[axis]) for view in views if axis in view}))

    def one_hot(metadata: Metadata) -> np.ndarray | None:
        matches = seen == str(metadata[axis]) if axis in metadata and len(seen) else np.zeros(0)
        return matches.astype(float) if matches.any() else None

    return one_hot


def product(first: Input, second: Input) -> Input:
    def joint(metadata: Metadata) -> np.ndarray | None:
        a, b = first(metadata), second(metadata)
        return None if a is None or b is None else np.outer(a, b).ravel()

    return joint


class Design:
    """Inputs side by side, each scaled and measured from its training mean, where None lands."""

    def __init__(self, inputs: Sequence[tuple[Input, float]], views: Sequence[Metadata]) -> None:
        self.inputs = []
        for read, scale in inputs:
            if known := [value for view in views if (value := read(view)) is not None]:
                self.inputs.append((read, scale, np.mean(known, axis=0)))
        self.matrix = np.array([self.row(view) for view in views])

    def row(self, metadata: Metadata) -> np.ndarray:
        parts = [np.zeros(0)]
        for read, scale, mean in self.inputs:
            value = read(metadata)
            parts.append(0 * mean if value is None else scale * (value - mean))
        return np.concatenate(parts)

    def bounded_row(self, metadata: Metadata) -> np.ndarray:
        """The row, kept near the training rows. Nothing holds a learned map far beyond them."""
        axes, reach = self._extent
        return np.clip(axes @ self.row(metadata), -reach, reach) @ axes

    @cached_property
    def _extent(self) -> tuple[np.ndarray, np.ndarray]:
        axes = np.linalg.eigh(self.matrix.T @ self.matrix)[1].T
        return axes, _LEEWAY * np.abs(self.matrix @ axes.T).max(axis=0)
