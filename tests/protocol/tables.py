"""Scenes that exist only in memory: conditions and poses, with no photographs."""

from pathlib import Path

import numpy as np
import pandas as pd

from mappearance.conditions.labels import MAIN_AXES, elevation_of
from mappearance.protocol.definition import resolve_protocol
from mappearance.protocol.split import make_folds
from mappearance.scene.model import Lens, Photo, Scene
from tests.scenes import look_at

LENS = Lens("PINHOLE", 48, 36, (48.0, 48.0, 24.0, 18.0))
TEXT = ["timestamp", "timezone", "session", "sequence", "building", "device", *MAIN_AXES]
NUMBERS = ["latitude", "longitude", "height", "exposure", "sun_azimuth", "sun_elevation"]
MONTHS = {"winter": 1, "spring": 4, "summer": 7, "autumn": 10}
HOURS = {"day": 12, "night": 23}


def scene_of(rows, seed=0, **fields):
    """A row has `image`, any conditions, and optionally a `pose`, where None means unregistered."""
    rng = np.random.default_rng(seed)
    poses = {row["image"]: row.get("pose", look_at(rng.normal(0, 80, 3))) for row in rows}
    table = pd.DataFrame(rows).drop(columns="pose", errors="ignore").set_index("image").sort_index()
    own = [name for name in table if name not in TEXT + NUMBERS]
    table = table.reindex(columns=TEXT + own + NUMBERS)
    table[TEXT + own] = table[TEXT + own].astype(object).fillna("unknown").astype(str)
    photos = {n: Photo(n, Path(n), LENS, poses[n]) for n in table.index if poses[n] is not None}
    lost = tuple(name for name in table.index if name not in photos)
    axes = (*MAIN_AXES, *own)
    return Scene("site", Path(), "colmap", photos, table, axes, None, unregistered=lost, **fields)


def year(views=16):
    """A day and a night in each season, each from 2, 60, 100 and 120 m."""
    return [
        {
            "image": f"{season}_{time}/{view:02}.jpg",
            "session": f"{season}_{time}",
            "timestamp": f"2024-{month:02}-15T{hour}:00:{view:02}-05:00",
            "season": season,
            "time_of_day": time,
            "weather": "cloudy" if month in (1, 4) and time == "day" else "clear",
            "height": height,
            "elevation": elevation_of(height),
            "sequence": f"at{height}",
        }
        for season, month in MONTHS.items()
        for time, hour in HOURS.items()
        for view in range(views)
        for height in [(2, 60, 100, 120)[view * 4 // views]]
    ]


def only_split(scene, holdout, **options):
    protocol = resolve_protocol(holdout) if isinstance(holdout, str) else holdout
    [split] = make_folds(scene, protocol, **options).splits
    return split


def table_of(scene, holdout, **options):
    return only_split(scene, holdout, **options).table.set_index("image")
