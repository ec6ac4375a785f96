"""Finds which way is east, north and up in a bundle's coordinates."""

from collections import defaultdict

import numpy as np
from scipy.spatial.transform import Rotation

from mappearance.bundle import Bundle
from mappearance.geometry import east_north_up, similarity

_SMALLEST_SPREAD = 5.0  # metres: less is within the noise of GPS
_LARGEST_MISFIT = 0.3  # of the spread


def from_gps(bundle: Bundle, up: np.ndarray) -> np.ndarray | None:
    """The rotation from east, north, up into the bundle, if the training cameras' GPS fixes it."""
    views = [v for v in bundle.train if "latitude" in v.metadata and "longitude" in v.metadata]
    # A phone's video has one place for all its frames, so each place votes once.
    by_place = defaultdict(list)
    for view in views:
        row = view.metadata.get("height", np.nan), *view.camera.centre
        by_place[view.metadata["latitude"], view.metadata["longitude"]].append(row)
    if len(by_place) < 3:
        return None
    latitude, longitude = np.array(list(by_place)).T
    means = np.array([np.mean(rows, axis=0) for rows in by_place.values()])
    height, centres = means[:, 0], means[:, 1:] - means[:, 1:].mean(axis=0)
    if np.isnan(height).any():
        height, centres = np.zeros(len(height)), centres - np.outer(centres @ up, up)
    places = east_north_up(latitude, longitude, height)
    spread, size = np.linalg.norm(places.std(axis=0)), np.linalg.norm(centres.std(axis=0))
    if spread < _SMALLEST_SPREAD or not size:
        return None
    # A walk along one line leaves the roll open, so the cameras' own vertical has a small vote.
    vote = 0.05 * np.sqrt(len(places)) * np.array([[1], [-1]])
    scale, rotation, _ = similarity(
        np.concatenate([places, vote * [0, 0, spread]]), np.concatenate([centres, vote * size * up])
    )
    misfit = np.linalg.norm((scale * places @ rotation.T - centres).std(axis=0))
    return rotation if misfit < _LARGEST_MISFIT * size else None


def from_bearing(up: np.ndarray, degrees: float) -> np.ndarray:
    """One of the rotations that agree with `up`."""
    upright, _ = Rotation.align_vectors([up], [[0, 0, 1]])
    return (upright * Rotation.from_euler("z", degrees, degrees=True)).as_matrix()
