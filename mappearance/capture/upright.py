"""Stand a model upright and, where GPS allows, put it in metres with x east and y north."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from mappearance.capture.fitting import level_similarity, robust_similarity, spread
from mappearance.capture.shots import Shot, positions_of

FLAT = (1, 1, 0)
MIN_FIXES = 4
LEVEL_SLOPE = 0.1
MIN_SPREAD_M = 5.0
"""A track that is shorter or narrower than this is mostly the receiver's noise."""


@dataclass(frozen=True)
class Poses:
    """Of each shot; NaN where it has none."""

    centres: np.ndarray
    rotations: np.ndarray
    """World to camera."""

    @classmethod
    def of(cls, model: pycolmap.Reconstruction, names: Sequence[str]) -> "Poses":
        centres, rotations = np.full((len(names), 3), np.nan), np.full((len(names), 3, 3), np.nan)
        posed = {image.name: image for image in model.images.values() if image.has_pose}
        for index, name in enumerate(names):
            if name in posed:
                centres[index] = posed[name].projection_center()
                rotations[index] = posed[name].cam_from_world().rotation.matrix()
        return cls(centres, rotations)

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.centres[:, 0])


def stand_upright(model: pycolmap.Reconstruction, shots: Sequence[Shot]) -> bool:
    """Move the model. Returns whether GPS gave it a scale and a heading."""
    move, in_metres = placement(Poses.of(model, [shot.name for shot in shots]), positions_of(shots))
    model.transform(move)
    return in_metres


def placement(poses: Poses, gps: np.ndarray) -> tuple[pycolmap.Sim3d, bool]:
    located = poses.known & np.isfinite(gps[:, 0])
    full = located & np.isfinite(gps[:, 2])
    if spread_out(gps[full], axis=1):
        return robust_similarity(poses.centres[full], gps[full])[0], True

    # Along one street, or with no heights, GPS cannot say which way is up.
    up = _up(poses.rotations[poses.known])
    centres, places = poses.centres[located], np.nan_to_num(gps[located]) * FLAT
    if not spread_out(places, axis=0):
        return _tilt(up), False
    if not spread_out(places, axis=1) and _is_level(gps[located]):
        travel = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)[2][0]
        up = _up(poses.rotations[poses.known], travel)
    move, error = _lay_on_map(centres, places, up)
    if spread_out(places, axis=1):
        # Cameras that all look straight down say nothing of up, but their flight is level.
        normal = robust_similarity(centres, places)[0].rotation.matrix()[2]
        other_move, other_error = _lay_on_map(centres, places, normal)
        move = other_move if other_error < error / 2 else move
    heights = (move * poses.centres)[:, 2]
    lifts = gps[:, 2] - heights
    lift = np.nanmedian(lifts if np.isfinite(lifts).any() else -heights)
    move.translation = np.add(move.translation, (0, 0, lift))
    return move, True


def spread_out(places: np.ndarray, axis: int) -> bool:
    return len(places) >= MIN_FIXES and bool(spread(places)[axis] >= MIN_SPREAD_M)


def _is_level(gps: np.ndarray) -> bool:
    heights = gps[np.isfinite(gps[:, 2]), 2]
    return not heights.size or bool(heights.std() < LEVEL_SLOPE * spread(gps[:, :2])[0])


def _tilt(up: np.ndarray) -> pycolmap.Sim3d:
    rotation = Rotation.align_vectors([0, 0, 1], up)[0].as_matrix()
    return pycolmap.Sim3d(1, pycolmap.Rotation3d(rotation), np.zeros(3))


def _lay_on_map(
    centres: np.ndarray, places: np.ndarray, up: np.ndarray
) -> tuple[pycolmap.Sim3d, float]:
    """The transform that keeps `up` up, and its median error on the map."""
    move = robust_similarity(_tilt(up) * centres * FLAT, places, level_similarity)[0] * _tilt(up)
    return move, float(np.median(np.linalg.norm(move * centres * FLAT - places, axis=1)))


def _up(rotations: np.ndarray, travel: np.ndarray | None = None) -> np.ndarray:
    """People and gimbals keep a camera's x axis level, however they pitch it."""
    right, down, forward = rotations.transpose(1, 0, 2)
    # Where all face one way the x axes leave the pitch open, and the lines of sight settle it.
    level = right.T @ right + 0.02 * forward.T @ forward
    if travel is not None:  # a level track says more than they do, as a camera may look down
        level += 0.2 * len(rotations) * np.outer(travel, travel)
    up = np.linalg.eigh(level)[1][:, 0]
    return up if (down + 0.1 * forward).sum(axis=0) @ up < 0 else -up
