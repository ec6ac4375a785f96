"""Trees and shrubs: branches that stay put all year, and leaves that come and go."""

import numpy as np

from mappearance.geometry import unit
from mappearance.synth.shapes import UP, Triangles, tube
from mappearance.synth.site import Site, stream

BARK = np.array([0.085, 0.062, 0.045])
NEEDLES = np.array([0.03, 0.075, 0.035])
BLOSSOM = (0.72, 0.48, 0.54)
# The share of the leaves that is out, and the colours that a broadleaf tree may take.
FOLIAGE = {
    "spring": (0.65, ((0.20, 0.33, 0.06), (0.16, 0.30, 0.05), (0.25, 0.34, 0.08), BLOSSOM)),
    "summer": (1.0, ((0.06, 0.16, 0.03), (0.08, 0.18, 0.03), (0.05, 0.13, 0.04), (0.1, 0.2, 0.04))),
    "autumn": (0.8, ((0.55, 0.2, 0.03), (0.6, 0.4, 0.04), (0.3, 0.25, 0.04), (0.42, 0.06, 0.03))),
}


def vegetation(site: Site, season: str) -> Triangles:
    parts = []
    for index, spot in enumerate(site.trees):
        rng = stream(site.seed, "tree", index)
        foot, height = np.append(spot, -0.1), rng.uniform(7, 11)
        if rng.random() < 0.2:
            parts += _conifer(foot, height, season, rng)
        else:
            parts += _broadleaf(foot, height, season, rng)
    return Triangles.join([*parts, *_shrubs(site, season), _woods(site, season)])


def _leaves(
    centres: np.ndarray, size: float, colour: np.ndarray, rng: np.random.Generator
) -> Triangles:
    """One small triangle, a spray of leaves, about each centre."""
    spokes = unit(rng.normal(size=(len(centres), 3, 3)) * (1, 1, 0.7))
    tones = rng.lognormal(0, 0.22, (len(centres), 1))
    return Triangles(centres[:, None] + size * spokes, np.minimum(colour * tones, 0.85))


def _evergreen(leaves: Triangles, season: str) -> Triangles:
    return leaves.under_snow() if season == "winter" else leaves


def _broadleaf(
    foot: np.ndarray, height: float, season: str, rng: np.random.Generator
) -> list[Triangles]:
    top = foot + height * (0.62 * UP + rng.normal(0, 0.02, 3))
    parts, tips = [tube(foot, top, (0.03 * height, 0.01 * height), BARK)], []
    for limb, share in enumerate(np.linspace(0.45, 1, 7)):
        start = foot + share * (top - foot)
        bearing = 2.4 * limb + rng.normal(0, 0.4)  # the golden angle spreads limbs evenly
        direction = unit(np.array([np.cos(bearing), np.sin(bearing), 0.4 + 2 * share**5]))
        end = start + 0.25 * height * direction
        parts.append(tube(start, end, (0.012 * height, 0.006 * height), BARK))
        for reach in (0.5, 0.75, 1, 1):
            fork = start + reach * (end - start)
            tips.append(fork + 0.16 * height * unit(direction + rng.normal(0, 0.7, 3)))
            parts.append(tube(fork, tips[-1], (0.006 * height, 0.002 * height), BARK))
    if season in FOLIAGE:
        share, palette = FOLIAGE[season]
        colour = np.array(palette[rng.integers(len(palette))])
        clumps = np.tile(tips, (60, 1))
        leaves = _leaves(clumps + 0.1 * height * _in_ball(len(clumps), rng), 0.42, colour, rng)
        out = round(share * len(clumps))
        parts.append(Triangles(leaves.corners[:out], leaves.colours[:out]))
    return parts


def _conifer(
    foot: np.ndarray, height: float, season: str, rng: np.random.Generator
) -> list[Triangles]:
    drop = np.sqrt(rng.random((1500, 1)))
    spread = unit(rng.normal(size=(1500, 3)) * (1, 1, 0)) * np.sqrt(rng.random((1500, 1)))
    centres = foot + height * (UP * (1 - 0.85 * drop) + 0.26 * drop * spread)
    trunk = tube(foot, foot + UP * height, (0.2, 0.02), BARK)
    return [trunk, _evergreen(_leaves(centres, 0.48, NEEDLES, rng), season)]


def _shrubs(site: Site, season: str) -> list[Triangles]:
    rng = stream(site.seed, "shrubs")
    shrubs = []
    for building in site.buildings:
        for spot in building.loop(rng.random(12), 3.5):
            radius = rng.uniform(0.6, 1.2)
            centres = np.append(spot, 0.5 * radius) + radius * _in_ball(320, rng)
            colour = NEEDLES * rng.uniform(1, 2) * (1.2, 1, 0.7)
            # A shrub on the axis of a building would stand on the path to its door.
            if np.abs(spot - building.centre).min() > 4:
                shrubs.append(_evergreen(_leaves(centres, 0.24, colour, rng), season))
    return shrubs


def _woods(site: Site, season: str) -> Triangles:
    """A belt of coarse trees between the park and the fields."""
    rng = stream(site.seed, "woods")
    count, sprays = 420, 70
    crowns = unit(rng.normal(size=(count, 3)) * (1, 1, 0)) * rng.uniform(150, 250, (count, 1))
    sizes = np.repeat(rng.uniform(4, 7.5, (count, 1)), sprays, axis=0)
    centres = np.repeat(crowns, sprays, axis=0) + sizes * (0.8 * UP + _in_ball(len(sizes), rng))
    palette = np.array([NEEDLES, *(FOLIAGE[season][1][:3] if season in FOLIAGE else [BARK] * 3)])
    colours = np.repeat(palette[rng.integers(len(palette), size=count)], sprays, axis=0)
    return _evergreen(_leaves(centres, 2.4, colours, rng), season)


def _in_ball(count: int, rng: np.random.Generator) -> np.ndarray:
    return unit(rng.normal(size=(count, 3))) * np.cbrt(rng.random((count, 1)))
