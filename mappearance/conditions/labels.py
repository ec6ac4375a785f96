"""The four main axes: their values, their spellings, and the rules that derive them."""

UNKNOWN = "unknown"
AERIAL = "aerial"
"""`low` or `high`. An image has it only where it is stated and the height is not known."""

VALUES = {
    "season": ("spring", "summer", "autumn", "winter"),
    "weather": ("clear", "cloudy"),  # or any label that the user gives
    "time_of_day": ("dawn", "day", "dusk", "night"),
    "elevation": ("ground", "low", "high"),
}
MAIN_AXES = tuple(VALUES)

SPELLINGS = {
    "season": {"fall": "autumn"},
    "weather": {"sunny": "clear", "overcast": "cloudy"},
}

TWILIGHT_DEGREES = 6
GROUND_METRES = 10
LOW_METRES = 80


def canonical(axis: str, value: str) -> str:
    """One spelling for each value of a main axis. A label on any other axis keeps its case."""
    value = value.strip()
    if axis not in VALUES and value.lower() != UNKNOWN:
        return value
    return SPELLINGS.get(axis, {}).get(value.lower(), value.lower())


def season_of(month: int, latitude: float) -> str:
    return VALUES["season"][((month - 3) // 3 + 2 * (latitude < 0)) % 4]


def time_of_day_of(sun_azimuth: float, sun_elevation: float) -> str:
    if abs(sun_elevation) > TWILIGHT_DEGREES:
        return "day" if sun_elevation > 0 else "night"
    return "dawn" if sun_azimuth < 180 else "dusk"  # everywhere, it climbs while in the east


def elevation_of(height: float) -> str:
    if height < GROUND_METRES:
        return "ground"
    return "low" if height <= LOW_METRES else "high"
