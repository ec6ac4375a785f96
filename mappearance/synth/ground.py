"""The ground: lawns, paths and beds in detail, then parkland and fields out to the horizon."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mappearance.synth.paint import blend, fractal, masonry, noise
from mappearance.synth.shapes import SNOW, Panel
from mappearance.synth.site import PLAZA_RADIUS, Site, stream

# Half the side in metres, and texels to a side, of three nested squares.
COUNTRY, PARK, CAMPUS = (4096, 1024), (256, 1024), (64, 1792)
PATH_WIDTH = 3.0

# Thick and thin patches of the ground's cover.
COVER: dict[str, tuple[ArrayLike, ArrayLike]] = {
    "spring": ((0.075, 0.17, 0.03), (0.14, 0.20, 0.05)),
    "summer": ((0.045, 0.115, 0.025), (0.17, 0.17, 0.055)),
    "autumn": ((0.085, 0.115, 0.035), (0.18, 0.145, 0.06)),
    "winter": (SNOW, SNOW * (0.84, 0.85, 0.88)),
}
# Two colours of bloom, and the leaves between them.
FLOWERS: dict[str, tuple[ArrayLike, ArrayLike, ArrayLike]] = {
    "spring": ((0.7, 0.6, 0.05), (0.7, 0.7, 0.65), (0.06, 0.16, 0.03)),
    "summer": ((0.6, 0.05, 0.06), (0.3, 0.12, 0.5), (0.04, 0.12, 0.03)),
    "autumn": ((0.4, 0.17, 0.04), (0.2, 0.13, 0.05), (0.07, 0.08, 0.03)),
    "winter": ((0.12, 0.09, 0.06), SNOW, SNOW * 0.8),
}


class Canvas:
    """A square texture that is drawn on in metres."""

    def __init__(self, half: int, side: int) -> None:
        self.half, self.shape, self.density = half, (side, side), side / (2 * half)

    def strokes(self, lines: list[np.ndarray], width: float) -> np.ndarray:
        """The coverage of polylines with round ends; a single point makes a disc."""
        mask = np.zeros(self.shape, np.uint8)
        texels = [((line.reshape(-1, 2) + self.half) * self.density) for line in lines]
        closed = [np.vstack([line, line[-1:]]).astype(np.int32) for line in texels]
        cv2.polylines(mask, closed, False, 255, max(round(width * self.density), 1), cv2.LINE_AA)
        return mask[..., None] / np.float32(255)

    def inset(self, texture: np.ndarray, half: int) -> np.ndarray:
        """The middle of a wider texture, enlarged to this canvas."""
        margin = round(len(texture) * (1 - self.half / half) / 2)
        return cv2.resize(texture[margin:-margin, margin:-margin], self.shape)

    def interior(self, fade: float) -> np.ndarray:
        """1 inside, falling to 0 over the last `fade` metres, so that nested squares join."""
        edge = self.half - np.abs(np.linspace(-self.half, self.half, self.shape[0]))
        return (np.minimum.outer(edge, edge) / fade)[..., None]

    def panel(self, texture: np.ndarray, level: float) -> Panel:
        across, up, _ = np.eye(3) * 2 * self.half
        return Panel(np.array([-self.half, -self.half, level]), across, up, texture)


def ground(site: Site, season: str) -> list[Panel]:
    country, park, campus = (Canvas(*square) for square in (COUNTRY, PARK, CAMPUS))
    fields = _fields(site, season, country)
    meadow = _meadow(site, season, park)
    meadow = blend(park.inset(fields, country.half), meadow, park.interior(80))
    roads = blend(meadow, _paving_colour(season), park.strokes(list(site.paths), PATH_WIDTH))
    lawns = _lawns(site, season, campus, campus.inset(meadow, park.half))
    detail = _paved(site, season, campus, _beds(site, season, campus, lawns))
    detail = blend(campus.inset(roads, park.half), detail, campus.interior(6))
    return [country.panel(fields, -0.3), park.panel(roads, -0.03), campus.panel(detail, 0)]


def _fields(site: Site, season: str, canvas: Canvas) -> np.ndarray:
    rng = stream(site.seed, "fields")
    return blend(*COVER[season], 0.4 + 2 * np.log(masonry(rng, canvas.shape, (18, 30))))


def _meadow(site: Site, season: str, canvas: Canvas) -> np.ndarray:
    rng = stream(site.seed, "meadow")
    return blend(*COVER[season], 0.4 + 0.3 * fractal(rng, canvas.shape, 11 * canvas.density))


def _lawns(site: Site, season: str, canvas: Canvas, meadow: np.ndarray) -> np.ndarray:
    rng = stream(site.seed, "lawns")
    tufts = fractal(rng, canvas.shape, 1.2 * canvas.density)
    speckle = noise(rng, canvas.shape, 2.5)
    worn = fractal(rng, canvas.shape, 3.5 * canvas.density) + 0.25 * speckle
    crowns = cv2.blur(canvas.strokes(list(site.trees), 8), (45, 45))[..., None]
    if season == "winter":
        trails = list(rng.uniform(-50, 50, (22, 1, 2)) + _wander(rng, 22))
        trodden = canvas.strokes(trails, 0.45) * (0.35 + 0.25 * speckle)
        snow = blend(meadow * (1 + 0.035 * tufts), (0.33, 0.35, 0.40), trodden)
        return blend(snow, (0.16, 0.14, 0.08), 1.5 * (worn + 0.7 * crowns - 1.9))
    grass = meadow * np.exp(0.17 * tufts + 0.12 * speckle)
    grass = blend(grass, (0.20, 0.15, 0.09), 1.5 * (worn - 1.3))
    if season == "autumn":
        litter = blend((0.22, 0.07, 0.02), (0.48, 0.27, 0.04), 0.5 + 0.4 * tufts)
        return blend(grass, litter, 2 * (speckle + 2.4 * crowns - 1.8))
    return grass


def _wander(rng: np.random.Generator, count: int) -> np.ndarray:
    """Meandering tracks of sixty one-metre steps."""
    heading = rng.uniform(0, 2 * np.pi, (count, 1)) + rng.normal(0, 0.12, (count, 60)).cumsum(1)
    return np.stack([np.cos(heading), np.sin(heading)], axis=-1).cumsum(axis=1)


def _beds(site: Site, season: str, canvas: Canvas, lawns: np.ndarray) -> np.ndarray:
    rng = stream(site.seed, "beds")
    beds = [
        building.loop(start + np.linspace(0, rng.uniform(0.01, 0.06), 8), rng.uniform(5, 8.5))
        for building in site.buildings
        for start in (np.arange(6) + rng.uniform(0, 0.6, 6)) / 6
    ]
    planted = blend((0.05, 0.035, 0.025), FLOWERS[season][2], 1 + noise(rng, canvas.shape, 4))
    for colour in FLOWERS[season][:2]:
        planted = blend(planted, colour, 3 * (noise(rng, canvas.shape, 3.5) - 0.7))
    edged = blend(lawns, (0.30, 0.28, 0.25), canvas.strokes(beds, 2.3))
    return blend(edged, planted, canvas.strokes(beds, 1.9))


def _paving_colour(season: str) -> np.ndarray:
    # Cleared paths stay wet all winter.
    return np.array([0.30, 0.28, 0.25], np.float32) * (0.7 if season == "winter" else 1)


def _paved(site: Site, season: str, canvas: Canvas, lawns: np.ndarray) -> np.ndarray:
    rng = stream(site.seed, "paving")
    stains = fractal(rng, canvas.shape, 2.5 * canvas.density)
    slabs = masonry(rng, canvas.shape, (10, 14)) ** 1.4 * np.exp(0.1 * stains)
    paving = slabs * _paving_colour(season)
    middle = [np.zeros(2)]
    for diameter, tint in ((13, (1.1, 0.6, 0.45)), (11, (1, 1, 1)), (6, (0.5, 0.55, 0.6))):
        inlay = slabs * _paving_colour(season) * np.array(tint, np.float32)
        paving = blend(paving, inlay, canvas.strokes(middle, diameter))
    drains = [path[index] for path in site.paths for index in rng.choice(len(path), 7)]
    paving = blend(paving, (0.05, 0.05, 0.05), canvas.strokes(drains, 0.7))

    def area(margin: float) -> np.ndarray:
        paths = canvas.strokes(list(site.paths), PATH_WIDTH + margin)
        return np.maximum(paths, canvas.strokes(middle, 2 * PLAZA_RADIUS + margin))

    paved = blend(blend(lawns, (0.13, 0.12, 0.11), area(0.4)), paving, area(0))
    if season != "winter":
        return paved
    inside = cv2.blur(area(0), (17, 17))[..., None]
    return blend(paved, lawns, 1.3 * (0.45 * stains + 2.2 * (1 - inside) - 0.25))
