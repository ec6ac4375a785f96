"""Places in metres, directions and rotations, and the similarity between two sets of points."""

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


def unit(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis. A vector of no length stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    """Of one 3 × 3 matrix, or of each in a stack."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def similarity(source: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The least-squares scale, rotation and translation: target ≈ scale · R · source + t."""
    source_mean, target_mean = source.mean(axis=0), target.mean(axis=0)
    source, target = source - source_mean, target - target_mean
    covariance = target.T @ source
    rotation = nearest_rotation(covariance)
    scale = float(np.vdot(rotation, covariance) / np.square(source).sum())
    return scale, rotation, target_mean - scale * rotation @ source_mean
