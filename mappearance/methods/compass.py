"""Finds which way is east, north and up in a bundle's coordinates."""

import numpy as np
from scipy.spatial.transform import Rotation

from mappearance.bundle import Bundle
from mappearance.geometry import east_north_up, similarity

_SMALLEST_SPREAD = 5.0  # metres: less is within the noise of GPS
_LARGEST_MISFIT = 0.3  # of the spread


def from_gps(bundle: Bundle, up: np.ndarray) -> np.ndarray | None:
    """The rotation from east, north, up into the bundle, if the training cameras' GPS fixes it."""
    views = [v for v in bundle.train if "latitude" in v.metadata and "longitude" in v.metadata]
    if len(views) < 3:
        return None
    keys = "latitude", "longitude", "height"
    latitude, longitude, height = np.array(
        [[v.metadata.get(k, np.nan) for v in views] for k in keys]
    )
    centres = np.array([view.camera.centre for view in views])
    centres -= centres.mean(axis=0)
    if np.isnan(height).any():
        height, centres = np.zeros(len(views)), centres - np.outer(centres @ up, up)
    places = east_north_up(latitude, longitude, height)
    spread, size = np.linalg.norm(places.std(axis=0)), np.linalg.norm(centres.std(axis=0))
    if spread < _SMALLEST_SPREAD or not size:
        return None
    # A walk along one line leaves the roll open, so the cameras' own vertical has a small vote.
    vote = 0.05 * np.sqrt(len(views)) * np.array([[1], [-1]])
    scale, rotation, _ = similarity(
        np.concatenate([places, vote * [0, 0, spread]]), np.concatenate([centres, vote * size * up])
    )
    misfit = np.linalg.norm((scale * places @ rotation.T - centres).std(axis=0))
    return rotation if misfit < _LARGEST_MISFIT * size else None


def from_bearing(up: np.ndarray, degrees: float) -> np.ndarray:
    """One of the rotations that agree with `up`."""
    upright, _ = Rotation.align_vectors([up], [[0, 0, 1]])
    return (upright * Rotation.from_euler("z", degrees, degrees=True)).as_matrix()
