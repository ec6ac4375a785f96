"""Alpha-blends each tile's splats, all 64 pixels at once, and differentiates that."""

import math
from typing import Any

import numpy as np
from numba import prange

from mappearance.kernels.conventions import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE
from mappearance.kernels.cpu.binning import COLOUR, TILE
from mappearance.kernels.cpu.lanes import (
    absolute,
    any_lane,
    exp2,
    inline,
    load8,
    load64,
    minimum,
    parallel,
    store,
    total,
    totals,
    where,
)
from mappearance.kernels.cpu.project import CONIC_A, CONIC_B, CONIC_C, LOG_OPACITY, ROWS, X, Y

_PIXELS = TILE * TILE
_CENTRES = np.array(np.divmod(np.arange(_PIXELS), TILE), np.float32) + 0.5  # rows, columns
_LOG2_E = math.log2(math.e)
_MIN_POWER, _MAX_POWER = math.log2(MIN_ALPHA), math.log2(MAX_ALPHA)


@inline
def _blend_one(records: Any, record: int, corner: Any, light: Any) -> Any:
    """A splat's alpha and weight, the light left behind it, and its exponent's slope in x and y.

    A pixel whose light is spent holds 0, and takes nothing from the splat that spent it.
    """
    dx = (records[record, X] - corner[0]) - load64(_CENTRES, (1, 0))
    dy = (records[record, Y] - corner[1]) - load64(_CENTRES, (0, 0))
    slope_x = records[record, CONIC_B] * dy + records[record, CONIC_A] * dx
    slope_y = records[record, CONIC_C] * dy + records[record, CONIC_B] * dx
    falloff = dx * slope_x + dy * slope_y
    power = records[record, LOG_OPACITY] * np.float32(_LOG2_E) - 0.5 * _LOG2_E * falloff
    alpha = where(power > _MIN_POWER, exp2(minimum(power, _MAX_POWER)), 0.0)
    weight = light * alpha
    lit = light - weight > MIN_TRANSMITTANCE
    return alpha, where(lit, weight, 0.0), where(lit, light - weight, 0.0), slope_x, slope_y


@inline
def _tile_pixels(band: int, tile: int, width: int, height: int) -> Any:
    """The tile's corner, and the light that each pixel starts with: none outside the image."""
    x, y = np.float32(tile * TILE), np.float32(band * TILE)
    inside = (load64(_CENTRES, (1, 0)) < width - x) & (load64(_CENTRES, (0, 0)) < height - y)
    return (x, y), where(inside, 1.0, 0.0)


@inline
def _scratch(channels: int) -> np.ndarray:
    """A row of pixels for each channel, starting on a cache line."""
    floats = np.zeros(channels * _PIXELS + 16, np.float32)
    skip = -np.int64(floats.ctypes.data) % 64 // 4
    return floats[skip : skip + channels * _PIXELS].reshape(channels, _PIXELS)


@inline
def _blend_tile(records: Any, listed: Any, band: int, tile: int, image: Any, sums: Any) -> None:
    channels, height, width = len(image) - 1, image.shape[1], image.shape[2]
    corner, light = _tile_pixels(band, tile, width, height)
    cover = light * 0.0
    for channel in range(channels):
        store(sums, (channel, 0), cover)
    for record in listed:
        _, weight, light, _, _ = _blend_one(records, record, corner, light)
        cover += weight
        for channel in range(channels):
            colour = records[record, COLOUR + channel]
            store(sums, (channel, 0), load64(sums, (channel, 0)) + colour * weight)
        if not any_lane(light > 0.0):
            break
    store(sums, (channels, 0), cover)
    x, y = tile * TILE, band * TILE
    for channel in range(channels + 1):
        for row in range(min(TILE, height - y)):
            if x + TILE <= width:
                store(image, (channel, y + row, x), load8(sums, (channel, row * TILE)))
            else:
                for column in range(width - x):
                    image[channel, y + row, x + column] = sums[channel, row * TILE + column]


@parallel
def blend(
    records: Any, tile_starts: Any, tile_records: Any, width: int, height: int, threads: int
) -> np.ndarray:
    """The channels, then alpha."""
    image = np.empty((records.shape[1] - COLOUR + 1, height, width), np.float32)
    for thread in prange(threads):
        sums = _scratch(len(image))
        for band in range(thread, len(tile_starts), threads):
            for tile in range(tile_starts.shape[1] - 1):
                listed = tile_records[tile_starts[band, tile] : tile_starts[band, tile + 1]]
                _blend_tile(records, listed, band, tile, image, sums)
    return image


@inline
def _read_tile(plane: Any, band: int, tile: int, scratch: Any, channel: int) -> Any:
    x, y = tile * TILE, band * TILE
    for row in range(min(TILE, plane.shape[0] - y)):
        if x + TILE <= plane.shape[1]:
            store(scratch, (channel, row * TILE), load8(plane, (y + row, x)))
        else:
            for column in range(plane.shape[1] - x):
                scratch[channel, row * TILE + column] = plane[y + row, x + column]
    return load64(scratch, (channel, 0))


@inline
def _backward_tile(
    records: Any,
    listed: Any,
    band: int,
    tile: int,
    image: Any,
    d_image: Any,
    d_alpha: Any,
    d_records: Any,
    pulls: Any,
) -> None:
    channels = len(image) - 1
    corner, light = _tile_pixels(band, tile, image.shape[2], image.shape[1])
    # Front to back: what the splats behind add to the loss is the whole, less those passed.
    behind = light * 0.0
    for channel in range(channels + 1):
        value = _read_tile(image[channel], band, tile, pulls, channel)
        pulled = d_image[channel] if channel < channels else d_alpha
        behind += light * value * _read_tile(pulled, band, tile, pulls, channel)
    for record in listed:
        alpha, weight, light, slope_x, slope_y = _blend_one(records, record, corner, light)
        worth = load64(pulls, (channels, 0))
        for channel in range(channels):
            pull = load64(pulls, (channel, 0))
            worth += records[record, COLOUR + channel] * pull
            d_records[record, ROWS + channel] += total(weight * pull)
        behind -= weight * worth
        d_log_alpha = weight * worth - behind * alpha / (1.0 - alpha)
        d_log_alpha = where((weight > 0.0) & (alpha < MAX_ALPHA - 2e-7), d_log_alpha, 0.0)
        d_x, d_y = d_log_alpha * slope_x, d_log_alpha * slope_y
        sums = totals(
            (
                d_x,
                d_y,
                d_x * slope_x,
                d_x * slope_y,
                d_y * slope_y,
                d_log_alpha,
                absolute(d_x),
                absolute(d_y),
            )
        )
        store(d_records, (record, 0), load8(d_records, (record, 0)) + sums * load8(_FACTORS, (0,)))
        if not any_lane(light > 0.0):
            break


_FACTORS = np.array([-1, -1, 0.5, 1, 0.5, 1, 1, 1], np.float32)  # in the order of D_X to ABS_Y


@parallel
def blend_backward(
    records: Any,
    band_starts: Any,
    tile_starts: Any,
    tile_records: Any,
    image: Any,
    d_image: Any,
    d_alpha: Any,
    threads: int,
) -> np.ndarray:
    """For each record, the gradient of its place on screen and then of its colours."""
    d_records = np.empty((len(records), ROWS + len(image) - 1), np.float32)
    for thread in prange(threads):
        pulls = _scratch(len(image))
        for band in range(thread, len(tile_starts), threads):
            d_records[band_starts[band] : band_starts[band + 1]].fill(0)
            for tile in range(tile_starts.shape[1] - 1):
                listed = tile_records[tile_starts[band, tile] : tile_starts[band, tile + 1]]
                _backward_tile(
                    records, listed, band, tile, image, d_image, d_alpha, d_records, pulls
                )
    return d_records


@parallel
def sum_by_splat(d_records: Any, splat_starts: Any, splat_records: Any) -> np.ndarray:
    sums = np.empty((d_records.shape[1], len(splat_starts) - 1), np.float32)
    for splat in prange(sums.shape[1]):
        for column in range(len(sums)):
            sums[column, splat] = 0
        for slot in range(splat_starts[splat], splat_starts[splat + 1]):
            record = splat_records[slot]
            for column in range(len(sums)):
                sums[column, splat] += d_records[record, column]
    return sums
