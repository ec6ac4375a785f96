"""Places in metres, and the similarity between two sets of points."""

import numpy as np

_EQUATOR_RADIUS = 6378137.0  # WGS 84
_ECCENTRICITY_SQUARED = 6.69437999014e-3


def east_north_up(latitude: np.ndarray, longitude: np.ndarray, height: np.ndarray) -> np.ndarray:
    """N × 3 metres about the places' mean, on the plane that touches the Earth there."""
    north, east = np.radians(latitude), np.unwrap(np.radians(longitude))
    middle = north.mean()
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(middle) ** 2
    east_radius = _EQUATOR_RADIUS / np.sqrt(flattening)
    north_radius = east_radius * (1 - _ECCENTRICITY_SQUARED) / flattening
    metres = np.stack([east * east_radius * np.cos(middle), north * north_radius, height], axis=1)
    return metres - metres.mean(axis=0)


def similarity(source: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The least-squares scale, rotation and translation: target ≈ scale · R · source + t."""
    source_mean, target_mean = source.mean(axis=0), target.mean(axis=0)
    source, target = source - source_mean, target - target_mean
    left, strengths, right = np.linalg.svd(target.T @ source)
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    rotation = left * signs @ right
    scale = float(strengths @ signs / np.square(source).sum())
    return scale, rotation, target_mean - scale * rotation @ source_mean
