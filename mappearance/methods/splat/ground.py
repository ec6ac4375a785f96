"""Seeds on the ground. Lawns and snow give few SfM points, yet fill much of an outdoor picture."""

import numpy as np

_TRIALS = 500
_SAMPLE = 4000
_THICKNESS = 0.02  # of the frame's unit
_LEAST_SUPPORT = 0.08
_STEEPEST = np.cos(np.radians(15))
_FARTHEST = 30


def on_the_ground(
    points: np.ndarray,
    origins: np.ndarray,
    rays: np.ndarray,
    up: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Where rays meet the level plane under the cameras that most points lie on, if any."""
    sample = points[random.integers(len(points), size=_SAMPLE)]
    low = sample[sample @ up <= np.median(sample @ up)]
    a, b, c = low[random.integers(len(low), size=(3, _TRIALS))]
    normals = np.cross(b - a, c - a)
    normals *= (np.sign(normals @ up) / np.linalg.norm(normals, axis=1).clip(1e-12))[:, None]
    levels = (normals * a).sum(axis=1)
    support = (np.abs(sample @ normals.T - levels) < _THICKNESS).mean(axis=0) * (
        normals @ up > _STEEPEST
    )
    best = support.argmax()
    heights, descents = origins @ normals[best] - levels[best], -rays @ normals[best]
    if support[best] < _LEAST_SUPPORT or np.quantile(heights, 0.1) < 0:
        return np.zeros((0, 3))
    hits = (heights > 0) & (heights < _FARTHEST * descents)
    return origins[hits] + rays[hits] * (heights[hits] / descents[hits])[:, None]
