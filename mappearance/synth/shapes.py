"""Geometry as plain arrays, in metres with z up. Colours are linear albedos."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mappearance.geometry import unit

UP = np.array([0.0, 0.0, 1.0])
SNOW = np.array([0.78, 0.80, 0.84])


@dataclass(frozen=True)
class Triangles:
    corners: np.ndarray  # (n, 3, 3), anticlockwise from outside
    colours: np.ndarray  # (n, 3)

    @classmethod
    def painted(cls, corners: np.ndarray, colour: ArrayLike) -> "Triangles":
        return cls(corners, np.broadcast_to(np.asarray(colour), (len(corners), 3)))

    @classmethod
    def join(cls, parts: Iterable["Triangles"]) -> "Triangles":
        corners, colours = zip(*((part.corners, part.colours) for part in parts), strict=True)
        return cls(np.concatenate(corners), np.concatenate(colours))

    def under_snow(self) -> "Triangles":
        """Whiten every face that is flat enough for snow to lie on."""
        a, b, c = self.corners.transpose(1, 0, 2)
        normals = unit(np.cross(b - a, c - a))
        return Triangles(self.corners, np.where(normals[:, 2:] > 0.75, SNOW, self.colours))


@dataclass(frozen=True)
class Panel:
    """A flat, textured, convex part of the rectangle `origin + u * across + v * up`."""

    origin: np.ndarray
    across: np.ndarray
    up: np.ndarray
    texture: np.ndarray  # row 0 is at v = 0
    outline: tuple[tuple[float, float], ...] = ((0, 0), (1, 0), (1, 1), (0, 1))

    @property
    def uv(self) -> np.ndarray:
        return fan(np.array(self.outline, dtype=float))

    @property
    def corners(self) -> np.ndarray:
        return self.origin + self.uv @ np.stack([self.across, self.up])


def fan(polygon: np.ndarray) -> np.ndarray:
    return polygon[[(0, index, index + 1) for index in range(1, len(polygon) - 1)]]


def rectangle(origin: np.ndarray, across: np.ndarray, up: np.ndarray) -> np.ndarray:
    return fan(np.array([origin, origin + across, origin + across + up, origin + up]))


def box(base: ArrayLike, size: ArrayLike, colour: ArrayLike) -> Triangles:
    """An upright box, placed by the middle of its underside."""
    x, y, z = np.diag(np.asarray(size, dtype=float))
    low = np.asarray(base) - (x + y) / 2
    faces = [
        (low, y, x),
        (low + z, x, y),
        (low, x, z),
        (low + y, z, x),
        (low, z, y),
        (low + x, y, z),
    ]
    return Triangles.painted(np.concatenate([rectangle(*face) for face in faces]), colour)


def tube(
    start: np.ndarray, end: np.ndarray, radii: tuple[float, float], colour: ArrayLike
) -> Triangles:
    """An open, tapering tube of five sides."""
    axis = unit(end - start)
    side = unit(np.cross(axis, np.eye(3)[np.argmin(np.abs(axis))]))
    angles = np.linspace(0, 2 * np.pi, 6)[:, None]
    ring = np.cos(angles) * side + np.sin(angles) * np.cross(axis, side)
    low, high = start + radii[0] * ring, end + radii[1] * ring
    halves = [(low[:-1], low[1:], high[1:]), (low[:-1], high[1:], high[:-1])]
    return Triangles.painted(np.concatenate([np.stack(half, axis=1) for half in halves]), colour)
