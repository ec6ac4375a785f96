"""Stand a model upright and, where GPS allows, put it in metres with x east and y north."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from mappearance.capture.fitting import level_similarity, robust_similarity, spread
from mappearance.capture.shots import Shot, positions_of

MIN_FIXES = 4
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
    names = [shot.name for shot in shots]
    poses, gps = Poses.of(model, names), positions_of(shots)
    located = poses.known & np.isfinite(gps[:, 0])
    full = located & np.isfinite(gps[:, 2])
    if full.sum() >= MIN_FIXES and spread(gps[full])[1] >= MIN_SPREAD_M:
        model.transform(robust_similarity(poses.centres[full], gps[full])[0])
        return True

    # Along one street, or with no heights, GPS cannot say which way is up.
    tilt = Rotation.align_vectors([0, 0, 1], _up(poses.rotations[poses.known]))[0].as_matrix()
    model.transform(pycolmap.Sim3d(1, pycolmap.Rotation3d(tilt), np.zeros(3)))
    if located.sum() < MIN_FIXES or spread(gps[located, :2])[0] < MIN_SPREAD_M:
        return False
    centres, flat = poses.centres @ tilt.T, (1, 1, 0)
    move, _ = robust_similarity(
        centres[located] * flat, np.nan_to_num(gps[located]) * flat, level_similarity
    )
    lifts = gps[:, 2] - move.scale * centres[:, 2]
    if not np.isfinite(lifts).any():
        lifts = -move.scale * centres[:, 2]
    move.translation = np.append(move.translation[:2], np.nanmedian(lifts))
    model.transform(move)
    return True


def _up(rotations: np.ndarray) -> np.ndarray:
    """People and gimbals keep a camera's x axis level, however they pitch it."""
    right, down, forward = rotations.transpose(1, 0, 2)
    # Where all face one way the x axes leave the pitch open, and the lines of sight settle it.
    up = np.linalg.eigh(right.T @ right + 0.02 * forward.T @ forward)[1][:, 0]
    return up if (down + 0.1 * forward).sum(axis=0) @ up < 0 else -up
