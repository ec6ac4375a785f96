"""When the campus is photographed: six sessions in each season."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mappearance.conditions.sun import sun_position
from mappearance.synth.site import Site, stream

# Well inside each season, so that the snow and the leaves agree with the month.
SEASONS = {
    "winter": ("2024-01-08", "2024-02-25"),
    "spring": ("2024-04-08", "2024-05-22"),
    "summer": ("2024-06-15", "2024-08-22"),
    "autumn": ("2024-10-05", "2024-11-12"),
}
# The weather of each session in a season.
SLOTS = {
    "morning": "clear",
    "afternoon": "clear",
    "cloudy": "cloudy",
    "dusk": "clear",
    "night": "clear",
    "cloudy-night": "cloudy",
}
SESSIONS = tuple(f"{season}-{slot}" for season in SEASONS for slot in SLOTS)
DURATION = pd.Timedelta(minutes=8)


@dataclass(frozen=True)
class Session:
    name: str  # one of SESSIONS
    date: str
    season: str
    weather: str
    middle: pd.Timestamp


def schedule(site: Site) -> list[Session]:
    """Every session of the year, in order of time, each on a day of its own."""
    sessions = []
    for season, window in SEASONS.items():
        rng = stream(site.seed, "dates", season)
        days = rng.choice(pd.date_range(*window).strftime("%Y-%m-%d"), len(SLOTS), replace=False)
        for day, (slot, weather) in zip(days, SLOTS.items(), strict=True):
            middle = _moment(site, day, slot, rng)
            sessions.append(Session(f"{season}-{slot}", day, season, weather, middle))
    return sorted(sessions, key=lambda session: session.middle)


def sun_directions(site: Site, times: pd.DatetimeIndex) -> np.ndarray:
    """Unit vectors towards the sun, in the axes of the site's plan."""
    azimuth, elevation = np.radians(sun_position(times, site.latitude, site.longitude))
    level = np.cos(elevation)
    world = np.column_stack([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)])
    return world @ site.to_world


def _moment(site: Site, day: str, slot: str, rng: np.random.Generator) -> pd.Timestamp:
    """When the sun has the height that the slot calls for."""
    times = pd.date_range(f"{day} 04:00", f"{day} 23:50", freq="min", tz=site.timezone)
    elevation = np.degrees(np.arcsin(sun_directions(site, times)[:, 2]))
    noon = int(np.argmax(elevation))
    lowest, highest = elevation[noon:].min(), elevation[noon]
    low, high = {
        "morning": (0.5 * highest, 0.8 * highest),
        "afternoon": (0.6 * highest, 0.98 * highest),
        "cloudy": (0.6 * highest, highest),
        "dusk": (-4.9, -4.1),
    }.get(slot, (lowest, 0.7 * lowest))
    before_noon = slot == "morning" or (slot == "cloudy" and rng.random() < 0.5)
    half = slice(None, noon) if before_noon else slice(noon, None)
    return times[half][np.argmin(np.abs(elevation[half] - rng.uniform(low, high)))]
