"""Real spherical harmonics, in the order and with the signs of 3DGS files."""

import math

import torch
from torch import Tensor

CONSTANT = 0.5 / math.sqrt(math.pi)
"""The harmonic of degree 0."""


def count(degree: int) -> int:
    return (degree + 1) ** 2 - 1


def harmonics(directions: Tensor, degree: int) -> Tensor:
    """3 × N unit vectors to `count(degree)` × N values, of degrees 1 to `degree`."""
    x, y, z = directions
    # Each number is the signed square of a factor on CONSTANT.
    terms: list[tuple[float, Tensor]] = [(-3, y), (3, z), (-3, x)]
    if degree > 1:
        xx, yy, zz, xy = x * x, y * y, z * z, x * y
        terms += [(15, xy), (-15, y * z), (5 / 4, 3 * zz - 1), (-15, x * z), (15 / 4, xx - yy)]
    if degree > 2:
        terms += [
            (-35 / 8, y * (3 * xx - yy)),
            (105, xy * z),
            (-21 / 8, y * (5 * zz - 1)),
            (7 / 4, z * (5 * zz - 3)),
            (-21 / 8, x * (5 * zz - 1)),
            (105 / 4, z * (xx - yy)),
            (-35 / 8, x * (xx - 3 * yy)),
        ]
    return torch.stack([CONSTANT * math.copysign(abs(k) ** 0.5, k) * term for k, term in terms])


def view_dependence(coefficients: Tensor, means: Tensor, eye: Tensor) -> Tensor:
    """The 3 × N sums of (3 · count) × N coefficients, red's first, as seen from `eye`."""
    rays = means.detach() - eye[:, None]
    rays *= (rays * rays).sum(dim=0).clamp_(min=1e-12).rsqrt_()
    basis = harmonics(rays, math.isqrt(len(coefficients) // 3 + 1) - 1)
    return (coefficients.view(3, *basis.shape) * basis).sum(dim=1)
