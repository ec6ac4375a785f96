"""From what is stated and what the photographs say, to times, places, the sun and labels."""

from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo
from statistics import median_low

from mappearance.conditions import labels
from mappearance.conditions.clock import capture_time, localise, zone_at
from mappearance.conditions.exif import Exif
from mappearance.conditions.facts import Facts
from mappearance.conditions.sun import sun_position
from mappearance.faults import Faults

SITE_DEGREES = 0.5  # places further apart than this are not one site
_ORIGINS = {"table": "in the metadata table", "dataset": "in the data set", "name": "in file names"}


def fill_places(facts: Facts, faults: Faults) -> None:
    """A scene is one site, so an image without a place takes that of the others."""
    middle = {}
    for column in ("latitude", "longitude"):
        if known := facts[column].values():
            middle[column] = median_low(known)
    if len(middle) == 1:
        faults.error("The metadata has only one of `latitude` and `longitude`. Give both.")
    far = {
        name
        for column, centre in middle.items()
        for name, degrees in facts[column].items()
        if abs((degrees - centre + 180) % 360 - 180) > SITE_DEGREES
    }
    if far:
        faults.warn("Images are placed far from the rest of the site. Check them.", *sorted(far))
    if len(far) <= len(facts["latitude"]) / 10:
        for name in facts.names:
            facts.offer(name, "site", middle)


def settle_times(facts: Facts, exifs: Mapping[str, Exif], faults: Faults) -> None:
    """Make each `timestamp` local. Where there is no more than a day, only `dates` has it."""
    for name in facts.names:
        if name in facts["latitude"] and name in facts["longitude"]:
            place = facts["latitude"][name], facts["longitude"][name]
            facts.offer(name, "derived", {"timezone": zone_at(*place)})
        zone = facts["timezone"].get(name)
        stated = facts["timestamp"].pop(name, None)
        source = facts.sources["timestamp"].pop(name, "")
        if isinstance(stated, datetime):
            try:
                facts.offer(name, source, {"timestamp": localise(stated, zone)})
            except ValueError as error:
                faults.error(f"Times {_ORIGINS[source]} {error}.", name)
        else:
            if stated:
                facts.dates[name], facts.sources["timestamp"][name] = stated, source
            _time_from_exif(facts, name, exifs.get(name, Exif()), zone, faults)
        if moment := facts["timestamp"].get(name):
            facts.dates[name] = moment.date()
        elif name in facts.dates:
            faults.warn("Dates have no time of day, so they give a season but no sun.", name)


def _time_from_exif(
    facts: Facts, name: str, exif: Exif, zone: tzinfo | None, faults: Faults
) -> None:
    try:
        moment, clock_error = capture_time(exif, zone)
    except ValueError as error:  # a warning only: many scenes are scored without their times
        faults.warn(f"EXIF times are not used: they {error}.", name)
        if exif.local and name not in facts.dates:
            facts.wall_clocks[name] = exif.local
        return
    if clock_error:
        hours = round(clock_error / timedelta(hours=1), 1)
        message = "A camera's clock disagrees with GPS time, which is used."
        faults.warn(message, f"{name}: {hours:+g} h")
    if moment and facts.dates.get(name) in (None, moment.date()):
        by_gps = clock_error or not exif.local
        facts.offer(name, "gps" if by_gps else "exif", {"timestamp": moment})


def derive_labels(facts: Facts, faults: Faults) -> None:
    latitude, longitude = facts["latitude"], facts["longitude"]
    if timed := [name for name in facts["timestamp"] if name in latitude and name in longitude]:
        columns = ("timestamp", "latitude", "longitude")
        times, north, east = ([facts[column][name] for name in timed] for column in columns)
        for name, azimuth, elevation in zip(timed, *sun_position(times, north, east), strict=True):
            # Rounded, so that bundles do not differ in the last digits from machine to machine.
            sun = {"sun_azimuth": round(azimuth, 4), "sun_elevation": round(elevation, 4)}
            label = labels.time_of_day_of(azimuth, elevation)
            if {label, facts["time_of_day"].get(name)} == {"day", "night"}:
                message = "A stated `time_of_day` is kept, but the sun says the opposite."
                faults.warn(f"{message} Check the time, zone and place.", name)
            facts.offer(name, "derived", sun | {"time_of_day": label})
    for name, day in facts.dates.items():
        if name in latitude:
            facts.offer(name, "derived", {"season": labels.season_of(day.month, latitude[name])})
        elif name not in facts["season"] or name not in facts["time_of_day"]:
            message = "Images have a time but no place, which the season and the sun need."
            faults.warn(f"{message} Give `latitude` and `longitude` in metadata.csv.", name)
    for name, height in facts["height"].items():
        label = labels.elevation_of(height)
        if facts["elevation"].get(name) == labels.AERIAL and label != "ground":
            del facts["elevation"][name]
        facts.offer(name, "derived", {"elevation": label})
