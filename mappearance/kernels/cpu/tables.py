"""Fetches and updates chosen blocks of a table's columns."""

from typing import Any

import numpy as np
from numba import prange

from mappearance.kernels.conventions import ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON, BLOCK
from mappearance.kernels.cpu.lanes import absolute, any_lane, load16, parallel, sqrt, store, where


@parallel
def fetch(table: Any, blocks: Any, threads: int) -> np.ndarray:
    fetched = np.empty((len(table), len(blocks) * BLOCK), np.float32)
    for thread in prange(threads):
        for row in range(len(table)):
            for place in range(
                thread * len(blocks) // threads, (thread + 1) * len(blocks) // threads
            ):
                store(fetched, (row, place * BLOCK), load16(table, (row, blocks[place] * BLOCK)))
    return fetched


@parallel
def adam(
    table: Any, first: Any, second: Any, gradient: Any, blocks: Any, rate: float, threads: int
) -> None:
    for thread in prange(threads):
        for row in range(len(table)):
            for place in range(
                thread * len(blocks) // threads, (thread + 1) * len(blocks) // threads
            ):
                pull = load16(gradient, (row, place * BLOCK))
                pulled = absolute(pull) > 0.0
                if any_lane(pulled):
                    at = row, blocks[place] * BLOCK
                    mean, square = load16(first, at), load16(second, at)
                    mean = where(pulled, mean + (1 - ADAM_BETA1) * (pull - mean), mean)
                    square = where(
                        pulled, square + (1 - ADAM_BETA2) * (pull * pull - square), square
                    )
                    step = where(pulled, rate * mean / (sqrt(square) + ADAM_EPSILON), 0.0)
                    store(first, at, mean)
                    store(second, at, square)
                    store(table, at, load16(table, at) - step)
