"""Feature tracks for a scene that has poses and no points, from training images alone."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import cv2
import numpy as np
import pycolmap
import safetensors.numpy
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mappearance.camera import Camera
from mappearance.files import atomic, cache_root, digest
from mappearance.progress import track
from mappearance.protocol.points import Sightings
from mappearance.protocol.poses import Poses
from mappearance.scene.prepare import Prepared

VERSION = 1
MAX_FEATURES = 2048
NEIGHBOURS = 12
MAX_RATIO = 0.85
EPIPOLAR_PIXELS = 2.0
FEWEST_MATCHES = 8

Arrays = dict[str, np.ndarray]


def match_features(images: Sequence[Prepared], cameras: Sequence[Camera]) -> Sightings:
    key = [[image.digest, camera.to_json()] for image, camera in zip(images, cameras, strict=True)]
    return Sightings(**_cached("tracks", key, lambda: _tracks(images, cameras)))


def _cached(kind: str, key: object, make: Callable[[], Arrays]) -> Arrays:
    path = cache_root() / "features" / f"{kind}-{digest([VERSION, key])}.safetensors"
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError):
        arrays = {name: np.ascontiguousarray(array) for name, array in make().items()}
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays))
    return arrays


def _features(image: Prepared) -> Arrays:
    def extract() -> Arrays:
        options = pycolmap.FeatureExtractionOptions(num_threads=1, use_gpu=False)
        options.sift.max_num_features = MAX_FEATURES
        extractor = pycolmap.FeatureExtractor.create(options, pycolmap.Device.cpu)
        grey = cv2.cvtColor(image.pixels(), cv2.COLOR_RGB2GRAY)
        keypoints, descriptors = extractor.extract_from_uint8_array(grey)
        xy = pycolmap.keypoints_to_matrix(keypoints)[:, :2]
        keep = np.ones(len(xy), bool)
        if (mask := image.mask()) is not None:
            x, y = xy.astype(int).clip(0, np.array(mask.shape[::-1]) - 1).T
            keep = mask[y, x]
        return {"xy": xy[keep], "descriptors": np.asarray(descriptors.data)[keep]}

    return _cached("sift", image.digest, extract)


def _tracks(images: Sequence[Prepared], cameras: Sequence[Camera]) -> Arrays:
    pycolmap.logging.minloglevel = max(pycolmap.logging.minloglevel, 1)

    @lru_cache(maxsize=256)
    def features(view: int) -> tuple[np.ndarray, np.ndarray]:
        found, camera = _features(images[view]), cameras[view]
        return (found["xy"] - [camera.cx, camera.cy]) / [camera.fx, camera.fy], found["descriptors"]

    def matches(pair: np.ndarray) -> np.ndarray:
        (xy_a, descriptors_a), (xy_b, descriptors_b) = map(features, pair)
        a, b = _similar(descriptors_a, descriptors_b)
        fits = _epipolar_pixels(xy_a[a], xy_b[b], *(cameras[v] for v in pair)) <= EPIPOLAR_PIXELS
        fits &= fits.sum() >= FEWEST_MATCHES
        return np.column_stack([a[fits], b[fits]]) + first[pair]

    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda view: features(view)[0], range(len(images)))
        xy = list(track(found, "Finding features", len(images)))
    first = np.cumsum([0, *map(len, xy)])
    pairs = track(_neighbour_pairs(cameras), "Matching training images")
    edges = np.concatenate([np.empty((0, 2), int), *map(matches, pairs)])
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(first[-1], first[-1]))
    matched = np.unique(edges)
    return {
        "point": connected_components(graph, directed=False)[1][matched],
        "view": np.searchsorted(first, matched, side="right") - 1,
        "xy": np.concatenate(xy)[matched],
    }


def _neighbour_pairs(cameras: Sequence[Camera]) -> np.ndarray:
    poses = Poses.of([camera.world_to_camera for camera in cameras]).joint(1.0, 30)
    _, nearest = KDTree(poses).query(poses, k=range(1, min(NEIGHBOURS + 1, len(poses)) + 1))
    pairs = np.column_stack([np.arange(len(poses)).repeat(nearest.shape[1]), nearest.ravel()])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)


def _similar(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mutual nearest descriptors that pass the ratio test.

    Sums of products of bytes are exact in float32, so every machine finds the same matches.
    """
    if min(len(a), len(b)) < 2:
        return np.empty(0, int), np.empty(0, int)
    scores = a.astype(np.float32) @ b.astype(np.float32).T
    rows, best = np.arange(len(a)), scores.argmax(axis=1)
    top = scores[rows, best]
    mutual = top == scores.max(axis=0)[best]
    scores[rows, best] = 0
    closest, second = np.sqrt(np.maximum(512.0**2 - np.array([top, scores.max(axis=1)]), 1))
    keep = mutual & (closest < MAX_RATIO * second)
    return rows[keep], best[keep]


def _epipolar_pixels(xy_a: np.ndarray, xy_b: np.ndarray, a: Camera, b: Camera) -> np.ndarray:
    """How far each point of `b` lies from the line that the known poses allow it."""
    motion = b.world_to_camera @ np.linalg.inv(a.world_to_camera)
    lines = np.cross(motion[:3, 3], np.insert(xy_a, 2, 1, axis=1) @ motion[:3, :3].T)
    offsets = np.abs(np.sum(lines[:, :2] * xy_b, axis=1) + lines[:, 2])
    return b.fx * offsets / np.maximum(np.linalg.norm(lines[:, :2], axis=1), 1e-300)
