"""Where the sun stands."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def sun_position(
    times: Iterable[datetime | str], latitude: ArrayLike, longitude: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth (clockwise from north) and elevation (without refraction), in degrees.

    Each time is a datetime or ISO 8601 text, with its offset. Give one place, or one for each.
    """
    from pvlib.solarposition import spa_python

    moments = [datetime.fromisoformat(t) if isinstance(t, str) else t for t in times]
    if any(moment.tzinfo is None for moment in moments):
        raise ValueError("A time without an offset does not place the sun.")
    index = pd.to_datetime([moment.timestamp() for moment in moments], unit="s", utc=True)
    sun = spa_python(index, np.asarray(latitude, float), np.asarray(longitude, float))
    return sun["azimuth"].to_numpy(), sun["elevation"].to_numpy()
