"""The L1 + SSIM loss and its gradient, in one pass over strips that fit a core's cache."""

from typing import Any

import numpy as np
from numba import prange

from mappearance.kernels.conventions import SSIM_C1, SSIM_C2, SSIM_SIGMA, SSIM_TAPS
from mappearance.kernels.cpu.lanes import absolute, inline, load16, parallel, store, total, where

WINDOW = np.exp(-0.5 * ((np.arange(SSIM_TAPS) - SSIM_TAPS // 2) / SSIM_SIGMA) ** 2)
WINDOW = (WINDOW / WINDOW.sum()).astype(np.float32)

_HALO = SSIM_TAPS - 1
_LANES = np.arange(16, dtype=np.float32)
_RING = 16  # rows kept of each intermediate map: a power of two above the window's height
_STRIPS = 2


@inline
def _across(rows: Any, which: int, column: int) -> Any:
    blurred = WINDOW[0] * load16(rows, (which, column))
    for tap in range(1, SSIM_TAPS):
        blurred += WINDOW[tap] * load16(rows, (which, column + tap))
    return blurred


@inline
def _down(ring: Any, which: int, last_row: int, column: int) -> Any:
    blurred = WINDOW[0] * load16(ring, (last_row % _RING, which, column))
    for tap in range(1, SSIM_TAPS):
        blurred += WINDOW[tap] * load16(ring, ((last_row - tap) % _RING, which, column))
    return blurred


@inline
def _similarity(ring: Any, row: int, column: int) -> Any:
    """SSIM of the windows that end on `row`, and its derivatives by the means of x, x² and xy."""
    x, y = _down(ring, 0, row, column), _down(ring, 1, row, column)
    brightness, brightness_norm = 2.0 * x * y + SSIM_C1, x * x + y * y + SSIM_C1
    structure = 2.0 * (_down(ring, 3, row, column) - x * y) + SSIM_C2
    structure_norm = _down(ring, 2, row, column) - x * x - y * y + SSIM_C2
    inverse = 1.0 / (brightness_norm * structure_norm)
    ssim = brightness * structure * inverse
    d_x = (
        2.0
        * inverse
        * (y * (structure - brightness) - x * ssim * (structure_norm - brightness_norm))
    )
    return ssim, d_x, -ssim * brightness_norm * inverse, 2.0 * brightness * inverse


@inline
def _strip(
    image: Any,
    target: Any,
    gradient: Any,
    top: int,
    bottom: int,
    l1_weight: float,
    ssim_weight: float,
) -> float:
    height, width = image.shape
    padded = width + _HALO + 32
    inputs, slopes = np.zeros((4, padded), np.float32), np.zeros((3, padded), np.float32)
    means, spread = (
        np.zeros((_RING, 4, padded), np.float32),
        np.zeros((_RING, 3, padded), np.float32),
    )
    loss = 0.0
    for row in range(max(top - _HALO, 0), bottom + _HALO):
        if row < height:
            for pixel in range(width):
                x, y = image[row, pixel], target[row, pixel]
                inputs[0, pixel], inputs[1, pixel] = x, y
                inputs[2, pixel], inputs[3, pixel] = x * x + y * y, x * y
            for which in range(4):
                for column in range(0, width, 16):
                    store(means, (row % _RING, which, column), _across(inputs, which, column))
        if row < top:
            continue
        for column in range(0, width, 16):
            ssim, d_x, d_square, d_product = _similarity(means, row, column)
            windows = width - _HALO if _HALO <= row < height else 0
            whole = load16(_LANES, (0,)) + column < windows
            for which, slope in enumerate((d_x, d_square, d_product)):
                store(slopes, (which, column + _HALO), where(whole, slope, 0.0))
            if row < bottom:
                loss += ssim_weight * total(where(whole, 1.0 - ssim, 0.0))
        for which in range(3):
            for column in range(0, width, 16):
                store(spread, (row % _RING, which, column), _across(slopes, which, column))
        done = row - _HALO  # every window over this row has now been met
        if done >= top:
            loss += _finish_row(
                image[done],
                target[done],
                gradient[done],
                spread,
                row,
                inputs,
                l1_weight,
                ssim_weight,
            )
    return loss


@inline
def _finish_row(
    image: Any,
    target: Any,
    gradient: Any,
    spread: Any,
    row: int,
    scratch: Any,
    l1_weight: float,
    ssim_weight: float,
) -> float:
    for pixel in range(len(image)):
        scratch[0, pixel], scratch[1, pixel] = image[pixel], target[pixel]
    loss = 0.0
    for column in range(0, len(image), 16):
        x, y = load16(scratch, (0, column)), load16(scratch, (1, column))
        d_ssim = _down(spread, 0, row, column) + 2.0 * x * _down(spread, 1, row, column)
        d_ssim += y * _down(spread, 2, row, column)
        d_l1 = where(x > y, 1.0, where(x < y, -1.0, 0.0))
        store(scratch, (2, column), l1_weight * d_l1 - ssim_weight * d_ssim)
        loss += l1_weight * total(absolute(x - y))
    for pixel in range(len(image)):
        gradient[pixel] = scratch[2, pixel]
    return loss


@parallel
def loss_and_gradient(image: Any, target: Any, l1_weight: float, ssim_weight: float) -> Any:
    """Weights are per pixel and per whole window. The loss comes in parts, to be summed."""
    gradient = np.empty_like(image)
    parts = np.empty(len(image) * _STRIPS)
    for job in prange(len(parts)):
        channel, strip, height = np.int64(job) // _STRIPS, np.int64(job) % _STRIPS, image.shape[1]
        top, bottom = strip * height // _STRIPS, (strip + 1) * height // _STRIPS
        parts[job] = _strip(
            image[channel], target[channel], gradient[channel], top, bottom, l1_weight, ssim_weight
        )
    return parts, gradient
