"""Refines rough poses until matched rays meet, with no points to solve for.

A flat facade fits two relative poses, so a link's own is often wrong. Its matches are right all
the same, and here they are read directly.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mappearance.capture.course import Course
from mappearance.capture.least_squares import Term, improved
from mappearance.capture.links import SAMPLE, Link
from mappearance.capture.pairs import Pair, as_array
from mappearance.capture.upright import Poses
from mappearance.geometry import unit

TOLERANCES = np.concatenate([np.geomspace(0.1, 0.003, 24), np.full(6, 0.003)])
"""How far a match may lie from its epipolar line at each step, in focal lengths."""
FITTING = 0.005
ROLL_SIGMA = 0.05
LENS_SIGMAS = np.array([0.2, 0.03])
_TURN_DAMPING, _MOVE_DAMPING = 100.0, 0.03


class Refined(NamedTuple):
    poses: Poses
    zooms: np.ndarray
    """Of each lens: its focal length over the one that the links assumed."""
    bends: np.ndarray
    """Of each lens: its radial distortion."""
    shares: dict[Pair, float]
    """Of each link: how many of its matches fit, from 0 to 1."""


def refine(poses: Poses, course: Course, lenses: np.ndarray, links: Mapping[Pair, Link]) -> Refined:
    """`lenses` numbers each camera's lens from 0."""
    cameras = np.hstack([Rotation.from_matrix(poses.rotations).as_rotvec(), poses.centres])
    camera_columns = np.arange(cameras.size).reshape(-1, 6)
    lens_columns = cameras.size + np.arange(2 * lenses.max() + 2).reshape(-1, 2)
    values = np.concatenate([cameras.ravel(), np.zeros(lens_columns.size)])
    damping = np.full(len(values), _TURN_DAMPING)
    damping[camera_columns[:, 3:]] = _MOVE_DAMPING

    columns = np.hstack([camera_columns, lens_columns[lenses]])[as_array(links)].reshape(-1, 16)
    misses = partial(_misses, np.array([link.sample for link in links.values()]))
    strength = np.minimum([[link.inliers / SAMPLE] for link in links.values()], 1)
    beliefs = [
        *course.fixes(camera_columns[:, 3:]),
        *course.gait(camera_columns[:, 3:]),
        Term(camera_columns[:, :3], _roll),
        Term(lens_columns, lambda lens: lens / LENS_SIGMAS, 1),
    ]
    for tolerance in TOLERANCES:
        matches = Term(columns, misses, partial(_weights, strength, tolerance))
        values = improved(values, [matches, *beliefs], damping)
    turns, centres = np.hsplit(values[camera_columns], 2)
    log_zooms, bends = values[lens_columns].T
    shares = (np.abs(misses(values[columns])) < FITTING).mean(axis=1)
    poses = Poses(centres, Rotation.from_rotvec(turns).as_matrix())
    return Refined(poses, np.exp(log_zooms), bends, dict(zip(links, shares, strict=True)))


def _misses(samples: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Links × SAMPLE: Sampson's error. It is taken in the image, where no lens can shrink it."""
    first, second = values[:, :8], values[:, 8:]
    (here, axes), (there, other_axes) = _rays(samples[:, 0], first), _rays(samples[:, 1], second)
    baseline = unit(second[:, 3:6] - first[:, 3:6])[:, None]
    normal = np.cross(baseline, here)
    slopes = np.dstack([normal @ other_axes, np.cross(baseline, there) @ axes])
    return np.vecdot(normal, there) / np.sqrt(np.vecdot(slopes, slopes) + 1e-3)


def _rays(on_plane: np.ndarray, cameras: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rays on the map, and each camera's x and y axes as columns."""
    zoom, bend = np.exp(cameras[:, 6:7]), cameras[:, 7:8]
    depth = zoom + bend * np.vecdot(on_plane, on_plane) / zoom
    rotations = Rotation.from_rotvec(cameras[:, :3]).as_matrix()
    return np.dstack([on_plane, depth]) @ rotations, rotations[:, :2].transpose(0, 2, 1)


def _weights(strength: np.ndarray, tolerance: float, misses: np.ndarray) -> np.ndarray:
    """A match is let go if it misses, and so is a whole link if most of its matches do."""
    fits = 1 / (1 + (misses / tolerance) ** 2)
    return strength * fits * fits.mean(axis=1, keepdims=True) ** 4 / tolerance**2


def _roll(turns: np.ndarray) -> np.ndarray:
    """People and gimbals keep a camera's x axis level."""
    return Rotation.from_rotvec(turns).as_matrix()[:, 0, 2:] / ROLL_SIGMA
