"""Where the cameras go in a session: two walks, an ascent and three orbits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mappearance.geometry import unit
from mappearance.synth.cameras import DRONE, PHONE, Device
from mappearance.synth.shapes import UP
from mappearance.synth.site import WALK_DISTANCE, Building, Site, stream

ORBITS = {60: 66.0, 100: 60.0, 120: 52.0}  # height: radius, in metres
MIN_FRAMES = 6

# From progress along a route (n,), 0 to 1, to the camera's positions and aiming points (n, 3).
Course = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Route:
    name: str
    device: Device
    share: float  # of the session's frames
    period: tuple[float, float]  # its start and end, as shares of the session's duration
    course: Course

    def poses(self, progress: np.ndarray) -> np.ndarray:
        """Camera-to-plan matrices (n, 4, 4), with x right, y down and z forward."""
        positions, targets = self.course(progress)
        forward = unit(targets - positions)
        right = unit(np.cross(forward, UP))
        poses = np.tile(np.eye(4), (len(progress), 1, 1))
        poses[:, :3] = np.stack([right, np.cross(forward, right), forward, positions], axis=-1)
        return poses


def routes(site: Site, session: str) -> list[Route]:
    rng = stream(site.seed, "routes", session)
    hall, library = site.buildings[:2]
    orbits = [
        Route(f"orbit_{height}", DRONE, 3 / 24, (start, start + 0.12), _orbit(height, radius, rng))
        for (height, radius), start in zip(ORBITS.items(), (0.6, 0.74, 0.88), strict=True)
    ]
    return [
        Route("walk_hall", PHONE, 6 / 24, (0, 0.2), _walk(hall, rng)),
        Route("walk_library", PHONE, 5 / 24, (0.23, 0.42), _walk(library, rng)),
        Route("ascent", DRONE, 4 / 24, (0.48, 0.57), _ascent(site, rng)),
        *orbits,
    ]


def share_out(frames: int, among: list[Route]) -> np.ndarray:
    """How many frames each route gets: one at least, and `frames` in all."""
    spare = frames - len(among)
    quotas = np.array([max(route.share * frames - 1, 0) for route in among])
    ends = np.round(spare * quotas.cumsum() / max(quotas.sum(), 1e-9))
    return 1 + np.diff(ends, prepend=0).astype(int)


def _sway(rng: np.random.Generator, reach: tuple[float, ...]) -> Callable[[np.ndarray], np.ndarray]:
    """A smooth wobble in each coordinate, of at most `reach` metres."""
    phases = rng.uniform(0, 2 * np.pi, (3, len(reach)))
    cycles = 2 * np.pi * np.array([[1], [3], [7]])
    weights = np.outer([0.6, 0.3, 0.1], reach)
    return lambda progress: (weights * np.sin(cycles * progress[:, None, None] + phases)).sum(1)


def _walk(building: Building, rng: np.random.Generator) -> Course:
    start, sense = rng.random(), rng.choice([-1, 1])
    distance = WALK_DISTANCE + rng.uniform(-0.7, 0.7)
    hand, gaze = _sway(rng, (0.5, 0.5, 0.15)), _sway(rng, (4.5, 2.5, 1.0))

    def course(progress: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spots = building.loop(start + sense * progress, distance)
        positions = np.column_stack([spots, np.full(len(spots), 1.65)]) + hand(progress)
        return positions, np.append(building.centre, 4.2) + gaze(progress)

    return course


def _orbit(height: float, radius: float, rng: np.random.Generator) -> Course:
    start, radius = rng.random(), radius + rng.uniform(-4, 4)
    drift, gaze = _sway(rng, (1.5, 1.5, 0.4)), _sway(rng, (5, 5, 0))

    def course(progress: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angle = 2 * np.pi * (start + progress)
        ring = np.column_stack([np.cos(angle), np.sin(angle), np.zeros(len(angle))])
        return radius * ring + height * UP + drift(progress), gaze(progress)

    return course


def _ascent(site: Site, rng: np.random.Generator) -> Course:
    """From head height in the quad, facing one of the two buildings, up and back to the orbits."""
    launch = np.append(site.launch + rng.uniform(-1.5, 1.5, 2), 0)
    subject = np.append(site.buildings[rng.integers(2)].centre, 4)
    retreat = np.array([rng.uniform(26, 34), rng.uniform(-12, 12), 0])
    pace, drift = rng.uniform(1.6, 2.4), _sway(rng, (0.4, 0.4, 0))

    def course(progress: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Slowly at first, where a metre changes the view most.
        climb = progress[:, None] ** pace
        height = 1.7 + 108 * climb
        clear_of_roofs = np.clip((height - 25) / 85, 0, 1)
        positions = launch + UP * height + retreat * clear_of_roofs + drift(progress)
        return positions, subject * (1 - np.sqrt(climb))

    return course
