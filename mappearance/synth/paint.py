"""Noise and blending for textures."""

import cv2
import numpy as np
from numpy.typing import ArrayLike


def noise(rng: np.random.Generator, shape: tuple[int, ...], cell: float) -> np.ndarray:
    """Smooth noise of about unit spread, `cell` texels to a feature, shaped (rows, columns, 1)."""
    lattice = rng.standard_normal([int(side / cell) + 2 for side in shape[:2]], dtype=np.float32)
    return cv2.resize(lattice, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)[..., None]


def fractal(rng: np.random.Generator, shape: tuple[int, ...], cell: float) -> np.ndarray:
    """Noise with features of `cell` texels and two finer scales."""
    coarse, middle, fine = (noise(rng, shape, max(cell / 2.7**octave, 1)) for octave in range(3))
    return 0.8 * coarse + 0.55 * middle + 0.4 * fine


def masonry(rng: np.random.Generator, shape: tuple[int, ...], block: tuple[int, int]) -> np.ndarray:
    """A tone about 1 for each block (rows, columns) of a running bond, and darker joints."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    course = rows // block[0]
    along = columns + course % 2 * (block[1] // 2)
    tones = rng.lognormal(0, 0.17, (course.max() + 1, along.max() // block[1] + 1))
    joints = (rows % block[0] == 0) | (along % block[1] == 0)
    return np.where(joints, 0.8, tones[course, along // block[1]]).astype(np.float32)[..., None]


def blend(under: ArrayLike, over: ArrayLike, amount: np.ndarray) -> np.ndarray:
    under, over = np.asarray(under, np.float32), np.asarray(over, np.float32)
    return under + (over - under) * np.clip(amount, 0, 1, dtype=np.float32)
