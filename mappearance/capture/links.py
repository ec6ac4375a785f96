"""What a verified match says of its two cameras."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pycolmap
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mappearance.capture.pairs import Pair, as_array
from mappearance.geometry import unit

SAMPLE = 32
"""Matches that stand for a link until there are points."""
_FITTED = 100
_TOLERANCE = 0.0015
"""Of the image's long side. With more slack a wrong pose fits a step forward just as well."""


@dataclass(frozen=True)
class Link:
    rotation: np.ndarray
    """From the first camera's axes to the second's."""
    direction: np.ndarray
    """The unit vector from the first camera to the second, in the first one's axes."""
    inliers: int
    sample: np.ndarray
    """2 × SAMPLE × 2: matches in each image, on the plane z = 1. Too few are repeated."""


def link_of(cameras: list[pycolmap.Camera], pixels: list[np.ndarray]) -> Link | None:
    """`pixels` holds the verified matches, as N × 2 in each of the two images."""
    order = np.random.default_rng(0).permutation(len(pixels[0]))
    first, second = (side[order[:_FITTED]] for side in pixels)
    tolerance = max(_TOLERANCE * max(cameras[0].width, cameras[0].height), 1)
    options = pycolmap.RANSACOptions(
        max_error=tolerance, min_num_trials=20, max_num_trials=100, random_seed=0
    )
    found = pycolmap.estimate_relative_pose(cameras[0], first, cameras[1], second, options)
    if found is None:
        return None
    pose = found["cam2_from_cam1"]
    sample = [
        camera.cam_from_img(side[np.resize(order, SAMPLE)])
        for camera, side in zip(cameras, pixels, strict=True)
    ]
    direction = unit(pose.inverse().translation)
    return Link(pose.rotation.matrix(), direction, len(order), np.array(sample))


def components(count: int, pairs: Iterable[Pair]) -> np.ndarray:
    """A number for each of `count` things, the same for those that the pairs connect."""
    ends = as_array(pairs)
    graph = sparse.coo_array((np.ones(len(ends)), ends.T), (count, count))
    return connected_components(graph, directed=False)[1]
