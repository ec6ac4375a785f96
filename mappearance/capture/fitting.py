"""Similarities between sets of camera positions, unmoved by those that are plain wrong."""

from collections.abc import Callable

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from mappearance.geometry import similarity

Fit = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]

TRIALS = 300
OUTLIER_FACTOR = 3.5
"""Times the median residual."""


def robust_similarity(
    source: np.ndarray, target: np.ndarray, fit: Fit = similarity
) -> tuple[pycolmap.Sim3d, np.ndarray]:
    """The transform, and which points it rests on. Up to half of them may be wrong."""
    rng = np.random.default_rng(0)
    # Every sample fits its own three points well, so the typical residual is read past them.
    typical = min((len(source) + 3) // 2, len(source) - 1)

    def residuals(chosen: np.ndarray) -> np.ndarray:
        if not np.ptp(source[chosen], axis=0).any():
            return np.full(len(source), np.inf)
        scale, rotation, translation = fit(source[chosen], target[chosen])
        return np.linalg.norm(scale * source @ rotation.T + translation - target, axis=1)

    trials = (residuals(rng.choice(len(source), 3, replace=False)) for _ in range(TRIALS))
    errors = min(trials, key=lambda errors: np.sort(errors)[typical])
    rounding = 1e-9 * np.ptp(target, axis=0).max()
    for _ in range(3):
        inliers = errors <= OUTLIER_FACTOR * np.sort(errors)[typical] + rounding
        errors = residuals(inliers)
    scale, rotation, translation = fit(source[inliers], target[inliers])
    return pycolmap.Sim3d(scale, pycolmap.Rotation3d(rotation), translation), inliers


def level_similarity(
    source: np.ndarray, target: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Like `similarity`, but it turns about z alone and reads only x and y."""
    here, there = source[:, :2] @ (1, 1j), target[:, :2] @ (1, 1j)
    centred = here - here.mean()
    factor = np.vdot(centred, there) / max(np.vdot(centred, centred).real, 1e-300)
    shift = there.mean() - factor * here.mean()
    rotation = Rotation.from_euler("z", np.angle(factor)).as_matrix()
    return abs(factor), rotation, np.array([shift.real, shift.imag, 0])


def spread(points: np.ndarray) -> np.ndarray:
    """The root mean square extent along each principal axis, the longest first."""
    return np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / np.sqrt(len(points))
