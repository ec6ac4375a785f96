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
MAX_COARSE_LEVELS = 4.0
MAX_THUMBNAIL_SHARE = 0.6
MAX_DETAIL_SHARE = 0.35
FAINTEST_DETAIL = 0.5
MAX_GAIN = 0.03
DETAIL_SIDE = 768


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
    ours, theirs = (np.array([_grey(i.thumbnail()) for i in side]) for side in (tests, train))
    coarse = [side.reshape(-1, 8, 4, 8, 4).mean((2, 4)).reshape(-1, 64) for side in (ours, theirs)]
    _, nearest = KDTree(coarse[1]).query(
        coarse[0], k=CANDIDATES, distance_upper_bound=MAX_COARSE_LEVELS * np.sqrt(64)
    )
    for test, thumbnail, close in zip(tests, ours, nearest, strict=True):
        shares = sorted((_unlikeness(thumbnail, theirs[i]), i) for i in close[close < len(train)])
        for share, index in shares[:SUSPECTS]:
            if share <= MAX_THUMBNAIL_SHARE:
                yield test.name, train[index].name


def same_photograph(first: Path, second: Path) -> bool:
    """Fine detail tells a copy from the next frame of a video; gain, from another exposure."""
    pictures = [_grey(decode(path)[0]) for path in (first, second)]
    shape = np.minimum(*(picture.shape for picture in pictures))
    height, width = np.ceil(shape * min(1, DETAIL_SIDE / shape.max())).astype(int)
    a, b = (cv2.resize(p, (width, height), interpolation=cv2.INTER_AREA) for p in pictures)
    brightness = (a.mean() + b.mean()) / 2
    return bool(
        abs(a.mean() - b.mean()) <= MAX_GAIN * brightness + 0.5  # a re-encoder may round down
        and _unlikeness(a, b) <= MAX_DETAIL_SHARE
    )


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2GRAY)


def _unlikeness(a: np.ndarray, b: np.ndarray) -> float:
    """0 for the same detail, about 1.4 for unrelated detail, and infinite where there is none.

    The band lies below the noise of resizing and compression, and above overall shading.
    """
    a, b = (cv2.GaussianBlur(p, (0, 0), 1.0) - cv2.GaussianBlur(p, (0, 0), 3.0) for p in (a, b))
    detail = np.sqrt(a.std() * b.std())
    return float((a - b).std() / detail) if detail >= FAINTEST_DETAIL else np.inf
