"""Trilinear look-ups in a multi-resolution hash table of four features, and their gradient."""

from typing import Any

import numpy as np
from numba import prange

from mappearance.kernels.cpu.lanes import inline, load4, parallel, store

FEATURES = 4
PRIMES = 1, 2654435761, 805459861
_CHUNK = 4096


@inline
def _corners(points: Any, point: int, scale: float, resolution: int, size: int) -> Any:
    """The table rows and weights of the eight corners about a point; x varies fastest."""
    half, one = np.float32(0.5), np.float32(1)
    x, y, z = (
        points[point, 0] * scale + half,
        points[point, 1] * scale + half,
        points[point, 2] * scale + half,
    )
    i, j, k = np.int64(x), np.int64(y), np.int64(z)
    u, v, w = x - np.float32(i), y - np.float32(j), z - np.float32(k)
    if resolution**3 > size:  # then the size is a power of two
        j0, j1, k0, k1 = j * PRIMES[1], (j + 1) * PRIMES[1], k * PRIMES[2], (k + 1) * PRIMES[2]
        a, b, c, d, m = j0 ^ k0, j1 ^ k0, j0 ^ k1, j1 ^ k1, size - 1
        n = i + 1
        rows = (
            (a ^ i) & m,
            (a ^ n) & m,
            (b ^ i) & m,
            (b ^ n) & m,
            (c ^ i) & m,
            (c ^ n) & m,
            (d ^ i) & m,
            (d ^ n) & m,
        )
    else:
        a = i + resolution * (j + resolution * k)
        b, c = a + resolution, a + resolution**2
        d = c + resolution
        rows = a, a + 1, b, b + 1, c, c + 1, d, d + 1
        if a < 0 or a >= size - (d + 1 - a):  # the far faces wrap round
            rows = (
                a % size,
                (a + 1) % size,
                b % size,
                (b + 1) % size,
                c % size,
                (c + 1) % size,
                d % size,
                (d + 1) % size,
            )
    p, q, r, s, t = (one - v) * (one - w), v * (one - w), (one - v) * w, v * w, one - u
    return rows, (t * p, u * p, t * q, u * q, t * r, u * r, t * s, u * s)


@parallel
def encode(points: Any, table: Any, scales: Any, resolutions: Any, starts: Any) -> np.ndarray:
    encoded = np.empty((len(points), FEATURES * len(scales)), np.float32)
    for chunk in prange((len(points) + _CHUNK - 1) // _CHUNK):
        for level in range(len(scales)):
            start, size = starts[level], starts[level + 1] - starts[level]
            for point in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, len(points))):
                rows, weights = _corners(points, point, scales[level], resolutions[level], size)
                value = weights[0] * load4(table, (start + rows[0], 0))
                for corner in range(1, 8):
                    value += weights[corner] * load4(table, (start + rows[corner], 0))
                store(encoded, (point, FEATURES * level), value)
    return encoded


@parallel
def encode_backward(
    points: Any, d_encoded: Any, scales: Any, resolutions: Any, starts: Any
) -> np.ndarray:
    """A thread takes whole levels, so no two write to one row."""
    d_table = np.empty((starts[-1], FEATURES), np.float32)
    for level in prange(len(scales)):
        start, size = starts[level], starts[level + 1] - starts[level]
        d_table[start : start + size].fill(0)
        for point in range(len(points)):
            rows, weights = _corners(points, point, scales[level], resolutions[level], size)
            pull = load4(d_encoded, (point, FEATURES * level))
            for corner in range(8):
                at = start + rows[corner], 0
                store(d_table, at, load4(d_table, at) + weights[corner] * pull)
    return d_table
