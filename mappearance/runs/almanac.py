"""From a time and labels as the user gives them, to the metadata of a query at the scene's site."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from statistics import median_low
from typing import Any

from mappearance.bundle import Metadata
from mappearance.conditions.cells import parse_times
from mappearance.conditions.clock import localise, zone_at
from mappearance.conditions.labels import UNKNOWN, VALUES, canonical, season_of, time_of_day_of
from mappearance.conditions.sun import sun_position
from mappearance.errors import UserError
from mappearance.faults import did_you_mean
from mappearance.protocol.definition import axis_key

TIMED_AXES = ("season", "time_of_day")
# A camera metered its exposure for the light of the view's own time.
_LOST_WITH_THE_TIME = ("timestamp", "sun_azimuth", "sun_elevation", "exposure", *TIMED_AXES)
_AN_EXAMPLE = "2024-06-21 07:00"

Labels = Mapping[str, str]


class Almanac:
    """The site's place, zone and labels, as its views show them."""

    def __init__(self, views: Sequence[Metadata], axes: Sequence[str]) -> None:
        self.axes = axes
        self.values = {
            axis: sorted({view[axis] for view in views if axis in view})
            for axis in (*axes, "device")
        }
        """The labels that the scene has, on each axis."""
        self.times = [moment for view in views if (moment := time_of(view))]
        places = [
            (v["latitude"], v["longitude"]) for v in views if {"latitude", "longitude"} <= {*v}
        ]
        self.place = median_low(places) if places else None
        self.zone = zone_at(*self.place) if self.place and self.times else None
        if any(
            t.astimezone(self.zone or t.tzinfo).utcoffset() != t.utcoffset() for t in self.times
        ):
            self.zone = None  # the scene states another zone than that of its place

    def local(self, moment: datetime) -> datetime:
        """With the site's offset. A time without one is on the site's clocks."""
        zone = self.zone
        if zone is None:
            rough = moment.replace(tzinfo=UTC)
            zone = min(self.times, key=lambda known: abs(known - rough)).tzinfo
        return localise(moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC), zone)

    def metadata(self, base: Metadata, moment: datetime | None, labels: Labels) -> dict[str, Any]:
        """A view's metadata, moved to another time. A stated label beats a derived one."""
        if moment:
            kept = {key: base[key] for key in base if key not in _LOST_WITH_THE_TIME}
            base = kept | self.derived([moment])[0]
        return {key: value for key, value in {**base, **labels}.items() if value != UNKNOWN}

    def derived(self, moments: Sequence[datetime]) -> list[dict[str, Any]]:
        moments = [self.local(moment) for moment in moments]
        rows: list[dict[str, Any]] = [{"timestamp": moment.isoformat()} for moment in moments]
        if self.place:
            suns = zip(rows, moments, *sun_position(moments, *self.place), strict=True)
            for row, moment, azimuth, elevation in suns:
                row["sun_azimuth"] = round(float(azimuth), 3)
                row["sun_elevation"] = round(float(elevation), 3)
                row["season"] = season_of(moment.month, self.place[0])
                row["time_of_day"] = time_of_day_of(azimuth, elevation)
        return rows

    def read(
        self, base: Metadata, at: str | date | None, weather: str | None, labels: Labels
    ) -> tuple[datetime | None, dict[str, str]]:
        """The time (None keeps the view's own) and the labels that it does not already imply."""
        named = self._bare_values(at) if isinstance(at, str) else []
        pairs = [*named, *labels.items(), *([("weather", weather)] if weather else [])]
        stated: dict[str, str] = {}
        for axis, value in (self._label(*pair) for pair in pairs):
            if stated.setdefault(axis, value) != value:
                raise UserError(f"{axis} is given as both {stated[axis]} and {value}. Give one.")
        if at is not None and not named:
            return self.read_time(at, "--at"), stated
        timed = {axis: stated[axis] for axis in TIMED_AXES if stated.get(axis, UNKNOWN) != UNKNOWN}
        if not (timed and self.place and self.times):
            return None, stated
        moment = self._typical(base, timed)
        implied = self.derived([moment])[0]
        return moment, {axis: stated[axis] for axis in stated if implied.get(axis) != stated[axis]}

    def read_time(self, given: str | date, option: str) -> datetime:
        """A date alone means noon."""
        self.require_times(option)
        moment, problem = parse_times([str(given).strip()])[0]
        if moment is None:
            fault = problem or f"is no time. Write it like {_AN_EXAMPLE}"
            raise UserError(f"{option} {str(given)!r} {fault}.")
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time(12))
        if moment.tzinfo is None and self.zone:
            offsets = {moment.replace(tzinfo=self.zone, fold=fold).utcoffset() for fold in (0, 1)}
            if len(offsets) > 1:
                raise UserError(
                    f"{option} {str(given)!r} falls in the hour when the clocks of {self.zone} "
                    f"change. Add its offset, as in {self.local(moment).isoformat(' ', 'minutes')}."
                )
        return self.local(moment)

    def require_times(self, option: str) -> None:
        if not self.times:
            known = "; ".join(f"{a}: {', '.join(v)}" for a, v in self.values.items() if v)
            raise UserError(
                f"The scene has no times, so {option} cannot take one. Leave it out"
                + (f", and choose with --label AXIS=VALUE from {known}." if known else ".")
            )

    def contradictions(self, metadata: Metadata, labels: Labels) -> list[str]:
        moment = time_of(metadata)
        implied = self.derived([moment])[0] if moment and {*labels} & {*TIMED_AXES} else {}
        return [
            f"{axis}={labels[axis]} is kept, but the time makes it {implied[axis]}"
            for axis in TIMED_AXES
            if axis in implied and labels.get(axis, UNKNOWN) not in (UNKNOWN, implied[axis])
        ]

    def describe(self, metadata: Metadata) -> str:
        moment = time_of(metadata)
        parts = [f"{moment:%Y-%m-%d %H:%M} ({moment.tzname()})"] if moment else []
        for axis in (axis for axis in self.axes if axis in metadata):
            parts.append(metadata[axis] if axis in VALUES else f"{axis}={metadata[axis]}")
        if "sun_elevation" in metadata:
            parts.append(f"sun at {round(metadata['sun_elevation'])}°")
        return ", ".join(parts) or "no known conditions"

    def _choices(self, axis: str) -> list[str]:
        return list(dict.fromkeys([*VALUES.get(axis, ()), *self.values.get(axis, ())]))

    def _bare_values(self, text: str) -> list[tuple[str, str]]:
        """`winter-night`, as in a hold-out; nothing if the text is anything else."""
        words = text.split("-")
        axes = [[a for a in VALUES if canonical(a, word) in self._choices(a)] for word in words]
        return [(a[0], word) for a, word in zip(axes, words, strict=True)] if all(axes) else []

    def _label(self, name: str, value: str) -> tuple[str, str]:
        axis = {axis_key(axis): axis for axis in self.values}.get(axis_key(name))
        if axis is None:
            raise UserError(
                f"The scene has no label {name!r}.{did_you_mean(name, self.values)} "
                f"It has {', '.join(self.values)}."
            )
        choices = {choice.casefold(): choice for choice in [*self._choices(axis), UNKNOWN]}
        if (known := choices.get(canonical(axis, value).casefold())) is None:
            raise UserError(
                f"{axis} cannot be {value!r}. Choose from {', '.join(choices.values())}."
            )
        return axis, known

    def _typical(self, base: Metadata, labels: Labels) -> datetime:
        """The view's time, moved if need be to mid-season, and to the middle of that light."""
        start = (time_of(base) or self.times[0]).replace(tzinfo=None)
        own = self.derived([start])[0]
        season, light = (labels.get(axis, own[axis]) for axis in TIMED_AXES)
        if season != own["season"]:
            middles = [start.replace(month=month, day=15) for month in (1, 4, 7, 10)]
            start = middles[[row["season"] for row in self.derived(middles)].index(season)]
        midnight = datetime.combine(start, time())
        rows = self.derived([start, *(midnight + timedelta(minutes=5 * n) for n in range(288))])
        fitting = [row for row in rows if row["time_of_day"] == light]
        if fitting and fitting[0] is not rows[0]:
            aim = {"day": 90, "night": -90}.get(light, 0)
            rows = sorted(fitting, key=lambda row: abs(row["sun_elevation"] - aim))
        return datetime.fromisoformat(rows[0]["timestamp"])


def time_of(metadata: Metadata) -> datetime | None:
    return datetime.fromisoformat(metadata["timestamp"]) if "timestamp" in metadata else None
