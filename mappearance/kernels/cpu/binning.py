"""Lists the splats of each tile, nearest first.

A band is one row of tiles. It has its own copy (a record) of each splat that crosses it, so that
it is sorted, blended and differentiated within one core's cache, without atomics, and to the same
bits on any number of threads.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import prange

from mappearance.kernels.cpu.lanes import inline, parallel, serial
from mappearance.kernels.cpu.project import DEPTH, LOG_MIN_ALPHA, REACH, Y

TILE = 8
COLOUR = DEPTH
"""A record is the rows of `screen` up to the log opacity, then the colours from this column."""


class Bins(NamedTuple):
    records: np.ndarray
    band_starts: np.ndarray
    """Each band's first record."""
    splat_starts: np.ndarray
    """Where each splat's records are listed in `splat_records`."""
    splat_records: np.ndarray
    tile_starts: np.ndarray
    """Bands × (tiles across + 1): where each tile's records are listed in `tile_records`."""
    tile_records: np.ndarray


def bin_splats(screen: np.ndarray, colours: np.ndarray, width: int, height: int) -> Bins:
    threads = numba.get_num_threads()
    band_starts, splat_starts, splat_records, owners = _assign_bands(screen, height)
    records, spans, tile_starts = _fill_records(
        screen, colours, band_starts, owners, width, threads
    )
    tile_starts = tile_starts.cumsum().reshape(tile_starts.shape)
    depth_bits = screen[DEPTH].view(np.uint32)  # positive floats order as their bits do
    tile_records = _list_tiles(depth_bits, owners, spans, band_starts, tile_starts, threads)
    return Bins(records, band_starts, splat_starts, splat_records, tile_starts, tile_records)


@inline
def _tile_range(low: float, high: float, size: int) -> tuple[int, int]:
    """The tiles that hold a pixel centre between `low` and `high`."""
    first = math.ceil(min(max(0.0, low - 0.5), size))
    last = math.floor(min(max(-1.0, high - 0.5), size - 1))
    return first // TILE, (last // TILE + 1 if last >= first else first // TILE)


@serial
def _assign_bands(screen: np.ndarray, height: int) -> Any:
    count = screen.shape[1]
    first_band = np.empty(count, np.int32)
    splat_starts = np.empty(count + 1, np.uint32)
    changes = np.zeros((height + TILE - 1) // TILE + 1, np.int64)
    splat_starts[0] = 0
    for splat in range(count):
        y, reach = screen[Y, splat], screen[REACH, splat]
        first, stop = _tile_range(y - reach, y + reach, height) if reach > 0 else (0, 0)
        first_band[splat] = first
        splat_starts[splat + 1] = splat_starts[splat] + stop - first
        changes[first] += 1
        changes[stop] -= 1
    band_starts = np.zeros(len(changes), np.int64)
    crossing = 0
    for band in range(len(changes) - 1):
        crossing += changes[band]
        band_starts[band + 1] = band_starts[band] + crossing
    cursors = band_starts.copy()
    splat_records = np.empty(band_starts[-1], np.uint32)
    owners = np.empty(band_starts[-1], np.uint32)
    for splat in range(count):
        band = first_band[splat]
        for slot in range(splat_starts[splat], splat_starts[splat + 1]):
            splat_records[slot] = cursors[band]
            owners[cursors[band]] = splat
            cursors[band] += 1
            band += 1
    return band_starts, splat_starts, splat_records, owners


@inline
def _span(records: np.ndarray, record: int, reach: float, band: int, width: int) -> tuple[int, int]:
    """The tiles of one band that the splat's visible ellipse touches."""
    x, y, a, b, c = (
        records[record, 0],
        records[record, 1],
        records[record, 2],
        records[record, 3],
        records[record, 4],
    )
    level = np.float32(2 * (records[record, 5] - LOG_MIN_ALPHA))
    top, bottom = np.float32(band * TILE + 0.5) - y, np.float32(band * TILE + TILE - 0.5) - y
    # The row of the ellipse's rightmost point; its leftmost point mirrors it.
    widest = -b * reach / math.sqrt(a * c)
    right, left = min(max(widest, top), bottom), min(max(-widest, top), bottom)
    zero, inverse_a = np.float32(0), np.float32(1) / a
    chord, taper = level * a, level * a / (reach * reach)
    low = (-b * left - math.sqrt(max(zero, chord - taper * left * left))) * inverse_a
    high = (-b * right + math.sqrt(max(zero, chord - taper * right * right))) * inverse_a
    return _tile_range(x + low, x + high, width)


@parallel
def _fill_records(
    screen: Any, colours: Any, band_starts: Any, owners: Any, width: int, threads: int
) -> Any:
    bands, across = len(band_starts) - 1, (width + TILE - 1) // TILE
    records = np.empty((len(owners), COLOUR + len(colours)), np.float32)
    spans = np.empty((len(owners), 2), np.uint16)
    counts = np.zeros((bands, across + 1), np.int64)
    for thread in prange(threads):  # bands are dealt in turn: the sky's are nearly empty
        for band in range(thread, bands, threads):
            changes = np.zeros(across + 1, np.int64)
            for record in range(np.uint64(band_starts[band]), np.uint64(band_starts[band + 1])):
                splat = owners[record]
                for row in range(COLOUR):
                    records[record, row] = screen[row, splat]
                for channel in range(len(colours)):
                    records[record, COLOUR + channel] = colours[channel, splat]
                first, stop = _span(records, record, screen[REACH, splat], band, width)
                spans[record, 0], spans[record, 1] = first, stop
                changes[first] += 1
                changes[stop] -= 1
            for tile in range(across):
                counts[band, tile + 1] = counts[band, tile] + changes[tile]
    return records, spans, counts


@inline
def _radix_sort(items: np.ndarray) -> np.ndarray:
    """A stable sort of 64-bit items by their upper halves."""
    counts = np.zeros((3, 2048), np.uint32)
    for item in items:
        for digit in range(3):
            counts[digit, (item >> np.uint64(32 + 11 * digit)) & np.uint64(2047)] += 1
    spare = np.empty_like(items)
    for digit in range(3):
        start = 0
        for bucket in range(2048):
            start, counts[digit, bucket] = start + counts[digit, bucket], start
        for item in items:
            key = (item >> np.uint64(32 + 11 * digit)) & np.uint64(2047)
            spare[counts[digit, key]] = item
            counts[digit, key] += 1
        items, spare = spare, items
    return items


@parallel
def _list_tiles(
    depth_bits: Any, owners: Any, spans: Any, band_starts: Any, tile_starts: Any, threads: int
) -> np.ndarray:
    tile_records = np.empty(tile_starts[-1, -1], np.uint32)
    for thread in prange(threads):
        for band in range(thread, len(tile_starts), threads):
            start = band_starts[band]
            items = np.empty(band_starts[band + 1] - start, np.uint64)
            for place in range(len(items)):
                key = np.uint64(depth_bits[owners[start + place]])
                items[place] = key << np.uint64(32) | np.uint64(start + place)
            cursors = tile_starts[band].copy()
            for item in _radix_sort(items):
                record = np.uint32(item)
                for tile in range(spans[record, 0], spans[record, 1]):
                    tile_records[cursors[tile]] = record
                    cursors[tile] += 1
    return tile_records
