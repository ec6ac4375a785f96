"""Lamp posts, benches and the monument in the quad."""

import numpy as np

from mappearance.synth.facades import STONE
from mappearance.synth.shapes import UP, Triangles, box, tube
from mappearance.synth.site import WALK_DISTANCE, Site, stream

IRON = (0.025, 0.03, 0.03)
TIMBER = (0.26, 0.14, 0.06)
LAMP_HEIGHT = 7.0
LANTERN = np.array([0.45, 0.45, 0.3])


def bulbs(site: Site) -> np.ndarray:
    """Where the light leaves each lamp: at the end of an arm that points to the quad."""
    arms = -0.9 * site.lamps / np.linalg.norm(site.lamps, axis=1, keepdims=True)
    return np.column_stack([site.lamps + arms, np.full(len(arms), LAMP_HEIGHT)])


def lanterns(site: Site) -> Triangles:
    return Triangles.join(box(bulb + 0.1 * UP, LANTERN, (0.6, 0.6, 0.55)) for bulb in bulbs(site))


def furniture(site: Site) -> Triangles:
    parts = []
    for spot, bulb in zip(site.lamps, bulbs(site), strict=True):
        foot = np.append(spot, 0)
        top = foot + UP * (LAMP_HEIGHT + 0.45)
        parts.append(tube(foot, top, (0.11, 0.06), IRON))
        parts.append(tube(top, bulb + 0.45 * UP, (0.05, 0.05), IRON))
    rng = stream(site.seed, "benches")
    for building in site.buildings[:2]:
        for spot in building.loop((np.arange(7) + rng.random(7) / 2) / 7, WALK_DISTANCE - 2.8):
            parts += _bench(np.append(spot, 0), spot - building.centre)
    # The monument stands beside the paths that cross the quad, not on them.
    for level, side, height in ((0, 1.8, 0.4), (0.4, 1.1, 1.0), (1.4, 0.55, 2.6)):
        parts.append(box((-4.5, 5.5, level), (side, side, height), STONE))
    return Triangles.join(parts)


def _bench(foot: np.ndarray, facing: np.ndarray) -> list[Triangles]:
    axis = int(np.argmax(np.abs(facing)))
    deep, long = np.eye(3)[axis], np.eye(3)[1 - axis]
    behind = -0.25 * np.sign(facing[axis]) * deep
    return [
        box(foot + 0.42 * UP, 1.9 * long + 0.5 * deep + 0.07 * UP, TIMBER),
        box(foot + 0.58 * UP + behind, 1.9 * long + 0.06 * deep + 0.34 * UP, TIMBER),
        *(box(foot + end * long, 0.1 * long + 0.5 * deep + 0.42 * UP, IRON) for end in (-0.8, 0.8)),
    ]
