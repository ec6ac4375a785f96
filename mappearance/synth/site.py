"""The plan of a campus: where everything stands, in metres from the middle of the quad."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

# Latitude, longitude and zone of towns with four seasons and lying snow.
PLACES = (
    (43.0753, -89.4042, "America/Chicago"),
    (45.5048, -73.5772, "America/Toronto"),
    (43.0779, 141.3400, "Asia/Tokyo"),
    (47.2636, 11.3839, "Europe/Vienna"),
)
BRICKS = ((0.36, 0.12, 0.07), (0.46, 0.33, 0.17), (0.25, 0.11, 0.08), (0.42, 0.20, 0.11))
ROOFS = ((0.10, 0.11, 0.13), (0.30, 0.11, 0.06), (0.13, 0.25, 0.21), (0.17, 0.14, 0.12))
STOREY = 3.6
WALK_DISTANCE = 12.5
PLAZA_RADIUS = 9.0
LAMPS = 16


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """Random numbers for one purpose, unaffected by whatever else is generated."""
    return np.random.default_rng([seed, zlib.crc32(repr(purpose).encode())])


@dataclass(frozen=True)
class Building:
    name: str
    centre: np.ndarray
    size: np.ndarray  # along x and y
    storeys: int
    brick: np.ndarray
    roof: np.ndarray
    symmetric: bool  # unchanged by a half turn

    @property
    def eaves(self) -> float:
        return self.storeys * STOREY + 0.6

    def loop(self, turns: np.ndarray, distance: float = WALK_DISTANCE) -> np.ndarray:
        """Points on a rounded ring about the building, `turns` of the way round."""
        circle = np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], axis=-1)
        squircle = circle / np.linalg.norm(circle, ord=2.6, axis=-1, keepdims=True)
        return self.centre + squircle * (self.size / 2 + distance)

    def distance(self, points: np.ndarray) -> np.ndarray:
        outside = np.maximum(np.abs(points - self.centre) - self.size / 2, 0)
        return np.linalg.norm(outside, axis=-1)


@dataclass(frozen=True)
class Site:
    seed: int
    latitude: float
    longitude: float
    timezone: str
    to_world: np.ndarray  # turns the plan's axes to east, north, up
    buildings: tuple[Building, ...]  # the first two have a path all round
    paths: tuple[np.ndarray, ...]
    lamps: np.ndarray
    trees: np.ndarray
    launch: np.ndarray  # where the drone takes off


def plan_site(seed: int) -> Site:
    rng = stream(seed, "plan")
    buildings = _buildings(rng)
    paths = _paths(buildings)
    lamps = _lamps(buildings, rng)
    launch = np.array([20.0, 0.0])
    heading = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix()
    trees = _trees(buildings, paths, lamps, launch, rng)
    place = PLACES[seed % len(PLACES)]
    return Site(seed, *place, heading, buildings, paths, lamps, trees, launch)


def _buildings(rng: np.random.Generator) -> tuple[Building, ...]:
    plots = (
        ("hall", (0, -18), (25, 11), 3),
        ("library", (0, 18), (20, 12), int(rng.integers(2, 4))),
        ("physics", (-39, 0), (11, 23), int(rng.integers(2, 5))),
        ("tower", (37, 13), (7, 7), 5),
        ("refectory", (40, -13), (10, 16), 2),
    )
    bricks, roofs = rng.permutation(BRICKS), rng.permutation(ROOFS)
    return tuple(
        Building(
            name,
            centre + rng.uniform(-1, 1, 2) * (2, 0.7),
            np.round(size * rng.uniform(0.92, 1.08, 2)),
            storeys,
            bricks[index % len(bricks)],
            roofs[index % len(roofs)],
            symmetric=name == "hall",
        )
        for index, (name, centre, size, storeys) in enumerate(plots)
    )


def _paths(buildings: tuple[Building, ...]) -> tuple[np.ndarray, ...]:
    steps = np.linspace(0, 1, 200)
    spurs = [(building.centre, (building.centre[0], 0)) for building in buildings[3:]]
    lines = np.array([((-39, 0), (150, 0)), ((0, -150), (0, 150)), *spurs])
    loops = [building.loop(steps) for building in buildings[:2]]
    return (*loops, *(np.linspace(start, end, 200) for start, end in lines))


def _lamps(buildings: tuple[Building, ...], rng: np.random.Generator) -> np.ndarray:
    # Just outside each ring path, leaving out the side on which the two rings meet.
    turns = np.array([0.07, 0.18, 0.32, 0.43, 0.54, 0.96])
    hall, library = buildings[:2]
    beside = WALK_DISTANCE + 2.6
    rings = [hall.loop(turns + 0.5, beside), library.loop(turns, beside)]
    quad = [(-8.5, 5), (8.5, -5), (-25, -3), (27, 3)]
    return np.concatenate([*rings, quad]) + rng.uniform(-0.4, 0.4, (LAMPS, 2))


def _trees(
    buildings: tuple[Building, ...],
    paths: tuple[np.ndarray, ...],
    lamps: np.ndarray,
    launch: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    spots = rng.uniform(-100, 100, (900, 2))
    reach = np.linalg.norm(spots, axis=1)
    free = (
        (reach > PLAZA_RADIUS + 4)
        & (reach < 100)
        & (np.linalg.norm(spots - launch, axis=1) > 13)
        & (KDTree(np.concatenate(paths)).query(spots)[0] > 5)
        & (KDTree(lamps).query(spots)[0] > 6.5)
        & np.all([building.distance(spots) > 4.5 for building in buildings], axis=0)
    )
    trees: list[np.ndarray] = []
    for spot in spots[free]:
        spacing = 9 if np.linalg.norm(spot) < 65 else 15
        if all(np.linalg.norm(spot - other) > spacing for other in trees):
            trees.append(spot)
    return np.array(trees)
