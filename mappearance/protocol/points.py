"""The initial points, placed and coloured by training photographs alone."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from mappearance.camera import Camera
from mappearance.scene.lens import rays
from mappearance.scene.model import Photo, Tracks
from mappearance.scene.prepare import Prepared

MIN_DEGREES = 1.5
MAX_ERROR_PIXELS = 4.0
REFERENCE_SIDE = 1600
ROWS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class Sightings:
    """Observations of points by training views, one to a row."""

    point: np.ndarray
    view: np.ndarray
    xy: np.ndarray
    """Undistorted, on the plane z = 1."""

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.point[rows], self.view[rows], self.xy[rows])


def _rows_by_view(view: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(view, kind="stable")
    return np.split(order, np.searchsorted(view[order], np.arange(1, count)))


def training_sightings(tracks: Tracks, photos: Sequence[Photo]) -> Sightings:
    index = {photo.name: view for view, photo in enumerate(photos)}
    view = np.array([index.get(name, -1) for name in tracks.names], np.int32)[tracks.photo]
    sightings = Sightings(tracks.point, view, tracks.xy)[view >= 0]
    xy = np.empty(sightings.xy.shape)
    for photo, rows in zip(photos, _rows_by_view(sightings.view, len(photos)), strict=True):
        if len(rows):
            xy[rows] = rays(photo.lens, sightings.xy[rows])
    return Sightings(sightings.point, sightings.view, xy)[np.isfinite(xy.sum(axis=1))]


def tolerance(width: int, height: int, focal: float) -> float:
    """The largest reprojection error that counts as a sighting, on the plane z = 1."""
    return MAX_ERROR_PIXELS * max(1, max(width, height) / REFERENCE_SIDE) / focal


def triangulate(
    sightings: Sightings, cameras: Sequence[Camera], tolerances: np.ndarray
) -> tuple[np.ndarray, Sightings]:
    """The points that hold up, and their sightings, whose `point` now indexes them."""
    poses = np.array([camera.world_to_camera[:3] for camera in cameras])
    sightings = sightings[np.lexsort([*sightings.xy.T, sightings.view, sightings.point])]
    cuts = np.searchsorted(sightings.point, sightings.point[::ROWS_AT_ONCE])
    positions, kept = [np.empty((0, 3))], [np.empty(0, int)]
    for start, end in pairwise([*np.unique(cuts), len(sightings.point)]):
        found, rows = _triangulate_part(sightings[start:end], poses, tolerances)
        positions.append(found)
        kept.append(start + rows)
    good = sightings[np.concatenate(kept)]
    renumbered = np.unique(good.point, return_inverse=True)[1]
    return np.concatenate(positions), Sightings(renumbered, good.view, good.xy)


def _triangulate_part(
    sightings: Sightings, poses: np.ndarray, tolerances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    _, starts, point = np.unique(sightings.point, return_index=True, return_inverse=True)
    rotation, translation = poses[sightings.view, :, :3], poses[sightings.view, :, 3]
    centre = -np.einsum("nji,nj->ni", rotation, translation)
    ray = np.einsum("nji,nj->ni", rotation, np.insert(sightings.xy, 2, 1.0, axis=1))
    ray /= np.linalg.norm(ray, axis=1, keepdims=True)
    across = np.eye(3) - ray[:, :, None] * ray[:, None, :]
    target = np.einsum("nij,nj->ni", across, centre)

    # The point nearest to its rays. Weights turn distances into angles and let outliers go.
    weight = np.ones(len(point))
    for _ in range(5):
        weight /= np.add.reduceat(weight, starts)[point]
        normal = np.add.reduceat(across * weight[:, None, None], starts) + 1e-12 * np.eye(3)
        pulls = np.add.reduceat(target * weight[:, None], starts)
        positions = np.linalg.solve(normal, pulls[..., None])[..., 0]
        seen = np.einsum("nij,nj->ni", rotation, positions[point]) + translation
        depth = np.maximum(seen[:, 2], 1e-12)
        error = np.linalg.norm(seen[:, :2] / depth[:, None] - sightings.xy, axis=1)
        error /= tolerances[sightings.view]
        weight = 1 / (np.sum(seen**2, axis=1) + 1e-24) / (1 + 4 * error**2) ** 2

    fits = (error <= 1) & (seen[:, 2] > 0)
    # Judged from the cameras' positions, so that two exposures from one pose place no point.
    towards = positions[point] - centre
    towards *= (fits / np.maximum(np.linalg.norm(towards, axis=1), 1e-12))[:, None]
    mean = np.add.reduceat(towards, starts)
    mean /= np.maximum(np.linalg.norm(mean, axis=1, keepdims=True), 1e-12)
    cosine = np.where(fits, np.sum(towards * mean[point], axis=1), 1)
    sound = np.minimum.reduceat(cosine, starts) <= np.cos(np.radians(MIN_DEGREES / 2))
    return positions[sound], np.flatnonzero(fits & sound[point])


def colour(
    positions: np.ndarray,
    sightings: Sightings,
    cameras: Sequence[Camera],
    images: Sequence[Prepared],
) -> dict[str, np.ndarray]:
    """points.safetensors. A point that is masked or out of frame wherever it is seen is dropped."""

    def sample(camera: Camera, image: Prepared, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = sightings.point[rows]
        if not len(points):
            return points, np.empty((0, 3))
        seen = positions[points] @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]
        x, y, _ = np.floor(camera.intrinsics @ (seen / seen[:, 2:]).T).astype(int)
        usable = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
        if (mask := image.mask()) is not None:
            usable[usable] = mask[y[usable], x[usable]]
        return points[usable], image.pixels()[y[usable], x[usable]]

    totals, counts = np.zeros((len(positions), 3)), np.zeros(len(positions))
    with ThreadPoolExecutor() as pool:
        rows = _rows_by_view(sightings.view, len(images))
        for points, colours in pool.map(sample, cameras, images, rows):
            totals[points] += colours
            counts[points] += 1
    lit = counts > 0
    return {
        "positions": positions[lit].astype(np.float32),
        "colours": np.rint(totals[lit] / counts[lit, None]).astype(np.uint8),
    }
