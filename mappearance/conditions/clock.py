"""Local times: the zone comes from the user or the place, and never from the machine."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

import tzfpy

from mappearance.conditions.exif import Exif
from mappearance.errors import UserError

GPS_LAG = timedelta(minutes=10)  # a phone stamps a photograph with its last fix

_DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d\d)",
    "m": r"(?P<month>\d\d)",
    "d": r"(?P<day>\d\d)",
    "H": r"(?P<hour>\d\d)",
    "M": r"(?P<minute>\d\d)",
    "S": r"(?P<second>\d\d)",
    "s": r"(?P<unix>\d{10})",
}


def zone_at(latitude: float, longitude: float) -> tzinfo | None:
    return _zone_near(round(latitude, 3), round(longitude, 3))


@cache
def _zone_near(latitude: float, longitude: float) -> tzinfo | None:
    name = tzfpy.get_tz(longitude, latitude)
    return ZoneInfo(name) if name else None


def localise(moment: datetime, zone: tzinfo | None) -> datetime:
    """The time with the zone's offset, or a ValueError that says why it has none."""
    if moment.tzinfo is None:
        if zone is None:
            raise ValueError(
                "have no offset, and neither a time zone nor a place is known. Give --timezone "
                "(such as America/New_York), or `timezone` or `latitude` and `longitude` in "
                "metadata.csv"
            )
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(
                "fall in the hour when the clocks change. Give their offset in metadata.csv"
            )
    moment = moment.astimezone(zone or moment.tzinfo)
    # Python subtracts two times of one named zone by their wall clocks, even across a change.
    return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()))


def capture_time(exif: Exif, zone: tzinfo | None) -> tuple[datetime | None, timedelta | None]:
    """The local time of capture; and the camera clock's error, where GPS time overruled it."""
    if exif.gps_time is None:
        return exif.local and localise(exif.local, zone), None
    by_gps = localise(exif.gps_time, zone or (exif.local or exif.gps_time).tzinfo)
    if exif.local is None:
        return by_gps, None
    by_camera = exif.local.replace(tzinfo=exif.local.tzinfo or by_gps.tzinfo)
    if abs(by_camera - by_gps) <= GPS_LAG:
        return localise(by_camera, zone), None
    return by_gps, by_camera - by_gps


def name_reader(pattern: str) -> Callable[[str], datetime | date | None]:
    """Reads a time from anywhere in an image's name. `PATTERN@2024` supplies a missing year."""
    body, year = (pattern[:-5], pattern[-4:]) if re.search(r"@\d{4}$", pattern) else (pattern, "")
    pieces = re.split(r"(%.|\*+)", body)
    used = [piece[1] for piece in pieces[1::2] if piece[0] == "%"]
    dated = "s" in used or ({"m", "d"} <= set(used) and (year or {"Y", "y"} & set(used)))
    if not dated or len(set(used)) < len(used) or not set(used) <= set(_DIRECTIVES):
        raise UserError(
            f"--name-time {pattern!r} must give the year, month and day, as %Y%m%d_%H%M%S does. It "
            "may hold %Y %y %m %d %H %M %S and %s (Unix time) once each, and * for any text. End "
            "it with @2024 if the names have no year."
        )
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = (_DIRECTIVES.get(piece[1:], ".*?") for piece in pieces[1::2])
    search = re.compile(r"(?<!\d)" + "".join(pieces)).search

    def read(name: str) -> datetime | date | None:
        if match := search(name):
            found = {key: int(digits) for key, digits in match.groupdict().items()}
            if "unix" in found:
                return datetime.fromtimestamp(found["unix"], UTC)
            found.setdefault("year", int(year or 2000 + found.get("short_year", 0)))
            found.pop("short_year", None)
            with suppress(ValueError):
                moment = datetime(**found, tzinfo=None)
                return moment if "hour" in found else moment.date()
        return None

    return read
