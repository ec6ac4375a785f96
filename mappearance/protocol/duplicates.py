"""Finds test photographs that also stand in training: copied, renamed, resized or re-encoded.

It compares the photographs as they are stored, since a copy may have been given another lens.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from mappearance.errors import UserError
from mappearance.faults import some
from mappearance.scene.images import decode
from mappearance.scene.model import Scene
from mappearance.scene.prepare import Prepared

CANDIDATES = 8
SUSPECTS = 2
# Differences are root mean squares, in 8-bit levels or as a share of the picture's own detail.
MAX_COARSE_LEVELS = 5.0
MAX_DETAIL_SHARE = 0.6
FAINTEST_DETAIL = 0.2
MAX_GAIN = 0.03
MAX_MOTION_PIXELS = 0.6  # nearest-neighbour resizing moves a picture by less
DETAIL_SIDE = 768
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def refuse_duplicates(scene: Scene, tests: Sequence[Prepared], train: Sequence[Prepared]) -> None:
    pairs = [
        f"{test} (test) is {other} (training)"
        for test, other in _suspects(tests, train)
        if same_photograph(scene.photos[test].path, scene.photos[other].path)
    ]
    if pairs:
        raise UserError(
            f"A test photograph also stands in training: {some(pairs, 20)}. "
            "Remove one image of each pair from the scene."
        )


def _suspects(tests: Sequence[Prepared], train: Sequence[Prepared]) -> Iterator[tuple[str, str]]:
    """A few pairs for each test image at most, however alike the scene's images are."""
    ours, theirs = (np.array([i.thumbnail() @ LUMA for i in side]) for side in (tests, train))
    coarse = [side.reshape(-1, 8, 4, 8, 4).mean((2, 4)).reshape(-1, 64) for side in (ours, theirs)]
    _, nearest = KDTree(coarse[1]).query(
        coarse[0], k=CANDIDATES, distance_upper_bound=MAX_COARSE_LEVELS * np.sqrt(64)
    )
    for test, thumbnail, close in zip(tests, ours, nearest, strict=True):
        detail, found = _detail(thumbnail), close[close < len(train)]
        shares = sorted((_unlikeness(detail, _detail(theirs[index])), index) for index in found)
        for share, index in shares[:SUSPECTS]:
            if share <= MAX_DETAIL_SHARE:
                yield test.name, train[index].name


def same_photograph(first: Path, second: Path) -> bool:
    """Colour tells a copy from another exposure; detail and motion, from a video's next frame."""
    pictures = [decode(path)[0] for path in (first, second)]
    colours = np.array([picture.mean(axis=(0, 1)) for picture in pictures])
    change, allowed = colours[0] - colours[1], MAX_GAIN * colours.mean()
    # Compression rounds brightness by a fraction of a level, and hue by more.
    if abs(change @ LUMA) > allowed + 0.5 or np.abs(change).max() > allowed + 2:
        return False
    shape = np.minimum(*(picture.shape[:2] for picture in pictures))
    height, width = np.ceil(shape * min(1, DETAIL_SIDE / shape.max())).astype(int)
    a, b = (
        _detail(cv2.resize(picture @ LUMA, (width, height), interpolation=cv2.INTER_AREA))
        for picture in pictures
    )
    return _unlikeness(a, b) <= MAX_DETAIL_SHARE and _motion(a, b) <= MAX_MOTION_PIXELS


def _detail(grey: np.ndarray) -> np.ndarray:
    """The band below the noise of resizing and compression, and above overall shading."""
    return cv2.GaussianBlur(grey, (0, 0), 1.0) - cv2.GaussianBlur(grey, (0, 0), 3.0)


def _unlikeness(a: np.ndarray, b: np.ndarray) -> float:
    """0 for the same detail, about 1.4 for unrelated detail, and infinite where there is none."""
    strength = np.sqrt(a.std() * b.std())
    return float((a - b).std() / strength) if strength >= FAINTEST_DETAIL else np.inf


def _motion(a: np.ndarray, b: np.ndarray) -> float:
    """The typical length, in pixels, of the affine flow that best explains the difference."""
    slopes = np.array(np.gradient((a + b) / 2)).reshape(2, -1)
    places = np.vstack([np.indices(a.shape).reshape(2, -1) / max(a.shape), np.ones(a.size)])
    flows = (slopes[:, None] * places).reshape(6, -1).T
    explained = flows @ np.linalg.lstsq(flows, (a - b).ravel())[0]
    return float(np.sqrt(np.mean(explained**2) / np.mean(slopes**2)))
