"""Where the cameras of a scene stand relative to each other, by KD-trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

TWIN_SHARE_OF_SPREAD = 0.01
TWIN_DEGREES = 3.0


@dataclass(frozen=True, eq=False)
class Poses:
    centres: np.ndarray
    forwards: np.ndarray
    spread: float
    """The root mean square distance of all the cameras from their mean. A subset keeps it."""

    @classmethod
    def of(cls, world_to_cameras: Sequence[np.ndarray]) -> Self:
        matrices = np.array(world_to_cameras).reshape(-1, 4, 4)
        centres = -np.einsum("nji,nj->ni", matrices[:, :3, :3], matrices[:, :3, 3])
        spread = float(np.sqrt(centres.var(axis=0).sum()))
        # Cameras on one tripod differ by rounding alone, which must not count as a distance.
        floor = 1e-9 * max(1.0, float(np.abs(centres).max()))
        return cls(centres, matrices[:, 2, :3], max(spread, floor))

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.centres[rows], self.forwards[rows], self.spread)

    def joint(self, share_of_spread: float, degrees: float) -> np.ndarray:
        """Position and direction in six dimensions, where the given move or turn has length 1."""
        chord = 2 * np.sin(np.radians(degrees) / 2)
        return np.hstack([self.centres / (share_of_spread * self.spread), self.forwards / chord])


def near_twins(views: Poses, tests: Poses) -> np.ndarray:
    """For each view, the index of a test view with almost its pose, or -1."""
    ours, theirs = (poses.joint(TWIN_SHARE_OF_SPREAD, TWIN_DEGREES) for poses in (views, tests))
    tree = KDTree(theirs)
    distance, nearest = tree.query(ours, distance_upper_bound=np.sqrt(2))
    twins = np.where(distance <= 1, nearest, -1)
    # Between 1 and √2 it depends on how the distance divides into position and direction.
    for view in np.flatnonzero((distance > 1) & np.isfinite(distance)):
        close = np.array(tree.query_ball_point(ours[view], np.sqrt(2), return_sorted=True))
        gaps = np.linalg.norm((theirs[close] - ours[view]).reshape(-1, 2, 3), axis=2)
        twins[view] = next(iter(close[gaps.max(axis=1) <= 1]), -1)
    return twins


def nearest_view(views: Poses, training: Poses) -> tuple[np.ndarray, np.ndarray]:
    """The distance to the nearest training camera, and the degrees between the two's directions."""
    # Direction weighs just enough to choose among cameras at one position.
    _, nearest = KDTree(training.joint(1e-6, 180)).query(views.joint(1e-6, 180))
    cosines = np.sum(views.forwards * training.forwards[nearest], axis=1)
    distances = np.linalg.norm(views.centres - training.centres[nearest], axis=1)
    return distances, np.degrees(np.arccos(cosines.clip(-1, 1)))
