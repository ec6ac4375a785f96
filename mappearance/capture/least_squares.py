"""Sparse, robust Gauss-Newton for many small terms of a few kinds."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

_NUDGE = 1e-6


def cauchy(residuals: np.ndarray) -> np.ndarray:
    """The weight of each row. One that is far longer than 1 is let go."""
    return 1 / (1 + np.square(residuals).sum(axis=1, keepdims=True))


class Term(NamedTuple):
    """K measurements. Each reads P of the unknowns, and has Q residuals in standard deviations."""

    columns: np.ndarray
    """K × P."""
    residuals: Callable[[np.ndarray], np.ndarray]
    """From K × P values to K × Q."""
    weights: Callable[[np.ndarray], np.ndarray] | np.ndarray | float = cauchy
    """Of the squared residuals, or a function that finds them from the residuals."""


def improved(values: np.ndarray, terms: Iterable[Term], damping: np.ndarray | float) -> np.ndarray:
    """The values after one step. It solves a linear problem with fixed weights outright."""
    size = len(values)
    normal = sparse.diags_array(np.broadcast_to(damping, size), format="csc", dtype=float)
    gradient = np.zeros(size)
    for columns, residuals, weights in terms:
        if not len(columns):
            continue
        now, width = values[columns], columns.shape[1]
        errors = residuals(now)
        slopes = np.stack([residuals(now + step) - errors for step in _NUDGE * np.eye(width)], 1)
        slopes /= _NUDGE
        weight = weights(errors) if callable(weights) else weights
        weighted = slopes * np.broadcast_to(weight, errors.shape)[:, None]
        blocks = weighted @ slopes.transpose(0, 2, 1)
        places = np.repeat(columns, width, axis=1).ravel(), np.tile(columns, width).ravel()
        normal += sparse.csc_array((blocks.ravel(), places), (size, size))
        gradient += np.bincount(columns.ravel(), (weighted @ errors[..., None]).ravel(), size)
    # The matrix is positive definite, so an ordering for symmetric ones needs no pivoting.
    factors = splu(normal, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return values - factors.solve(gradient)
