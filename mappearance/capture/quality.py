"""Which frames are worth keeping: sharp, not burnt out, and different enough from the last."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from mappearance.capture.pairs import level_of

Frame = TypeVar("Frame")

SIDE = 640
"""Pictures are judged in grey, with the long side capped at this."""
WHITE = 250
MAX_WHITE_SHARE = 0.6
"""A white sky over snow stays under this."""
MIN_SHARPNESS_SHARE = 0.3
"""Of the sharpness of nearby frames. No fixed level would suit both fog and foliage."""
CLIMB_WEIGHT = 2


@dataclass(frozen=True)
class Quality:
    sharpness: float
    white_share: float

    @property
    def merit(self) -> tuple[bool, float]:
        return self.white_share <= MAX_WHITE_SHARE, self.sharpness


def judged_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1, SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def measure(grey: np.ndarray) -> Quality:
    # Fine detail over coarse detail depends little on exposure, or on how busy the view is.
    fine = cv2.Laplacian(grey, cv2.CV_32F)
    coarse = cv2.GaussianBlur(fine, (0, 0), 1.5)
    return Quality(float(fine.var() / (coarse.var() + 1e-3)), float((grey >= WHITE).mean()))


def faults(qualities: Sequence[Quality], reach: int) -> dict[int, str]:
    """Why frames are unfit, by index. Each is compared with `reach` frames on either side."""
    sharpness = np.array([quality.sharpness for quality in qualities])
    found = {}
    for index, quality in enumerate(qualities):
        usual = np.median(sharpness[max(index - reach, 0) : index + reach + 1])
        if quality.white_share > MAX_WHITE_SHARE:
            found[index] = f"over-exposed: {quality.white_share:.0%} of it is white"
        elif quality.sharpness < MIN_SHARPNESS_SHARE * usual:
            found[index] = f"blurred: {quality.sharpness / usual:.0%} as sharp as its neighbours"
    return found


class _Tracker:
    """Follows corners from one picture on, to tell how far the view has changed."""

    def __init__(self, grey: np.ndarray) -> None:
        corners = cv2.goodFeaturesToTrack(grey, 150, 0.01, max(grey.shape) / 40)
        self.start = np.empty((0, 1, 2), np.float32) if corners is None else corners
        self.now, self.grey, self.count = self.start, grey, len(self.start)

    def change(self, grey: np.ndarray) -> float:
        """Roughly, the share of the first picture that is no longer in view."""
        if not len(self.now):
            return float(grey.std() > 2)  # one blank picture after another is no change
        there, found, _ = cv2.calcOpticalFlowPyrLK(self.grey, grey, self.now, self.now.copy())
        back, _, _ = cv2.calcOpticalFlowPyrLK(grey, self.grey, there, there.copy())
        held = (found[:, 0] == 1) & (np.linalg.norm(back - self.now, axis=(1, 2)) < 1)
        self.start, self.now, self.grey = self.start[held], there[held], grey
        if not held.any():
            return 1.0
        # In an orbit the subject stands still, so go by the corners that move most.
        shift = np.linalg.norm((self.now - self.start)[:, 0] / grey.shape[::-1], axis=1)
        return max(float(np.quantile(shift, 0.8)), (1 - len(self.now) / self.count) / 3)


def choose(
    frames: Iterable[tuple[Frame, np.ndarray, Quality, float]], overlap: float
) -> Iterator[Frame]:
    """The best frame of each stretch over which the view changes by `1 - overlap`.

    Each frame comes with its grey picture, its quality and its height, which may be NaN.
    """
    step, tracker, best, first, start = 1 - overlap, None, None, True, np.nan
    for frame, grey, quality, height in frames:
        if tracker is None:
            tracker, best, start = _Tracker(grey), (frame, quality), level_of(height)
            continue
        # A climb moves the picture little, but its frames are all that joins ground to air.
        change = np.fmax(tracker.change(grey), CLIMB_WEIGHT * abs(level_of(height) - start))
        if first and change >= step / 2 and best:
            yield best[0]
            best, first = None, False
        # Only the later half of a stretch competes, which keeps the chosen frames apart.
        if (first or change >= step / 2) and (best is None or quality.merit > best[1].merit):
            best = frame, quality
        if change >= step and best:
            yield best[0]
            tracker, best, start = _Tracker(grey), None, level_of(height)
    if best:
        yield best[0]
