"""Walls and roofs: where the windows go, and what is painted round them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mappearance.synth.paint import blend, fractal, masonry, noise
from mappearance.synth.shapes import SNOW
from mappearance.synth.site import STOREY, Building

DENSITY = 28  # texels to a metre
BAY = 3.1
WINDOW = (1.3, 1.9)
STONE = np.array([0.52, 0.48, 0.40])
INKS = ((0.5, 0.04, 0.04), (0.03, 0.1, 0.35), (0.7, 0.5, 0.06), (0.04, 0.25, 0.15), (0.7, 0.7, 0.7))


@dataclass(frozen=True)
class Facade:
    texture: np.ndarray  # row 0 is at the ground
    windows: list[tuple[float, float]]  # the middle of each sill: metres along, metres up


def facade(building: Building, width: float, height: float, rng: np.random.Generator) -> Facade:
    texture = _brickwork(building, width, height, rng)
    bays = max(int(width / BAY), 1)
    centres = width / 2 + BAY * (np.arange(bays) - (bays - 1) / 2)
    door = bays // 2
    windows = []
    for storey, bay in np.ndindex(building.storeys, bays):
        along, sill = float(centres[bay]), storey * STOREY + 1.15
        if (storey, bay) == (0, door):
            _door(texture, along, building.name, rng)
        elif rng.random() < 0.1:
            _banner(_patch(texture, along, sill - 0.1, 1.9, 2.3), rng)
        else:
            _patch(texture, along, sill - 0.08, WINDOW[0] + 0.2, WINDOW[1] + 0.16)[:] = 0.68
            _patch(texture, along, sill + WINDOW[1] + 0.08, WINDOW[0] + 0.5, 0.28)[:] = STONE
            _patch(texture, along, sill - 0.8, WINDOW[0], 0.7)[:] *= rng.uniform(0.65, 1)
            windows.append((along, sill))
    if height > building.eaves:
        middle = (round(width / 2 * DENSITY), round((height + 2 * building.eaves) / 3 * DENSITY))
        for radius, colour in ((0.75, STONE.tolist()), (0.5, (0.03, 0.03, 0.04))):
            cv2.circle(texture, middle, round(radius * DENSITY), colour, -1)
    return Facade(texture, windows)


def roofing(
    building: Building, width: float, slope: float, snowy: bool, rng: np.random.Generator
) -> np.ndarray:
    shape = (round(slope * DENSITY), round(width * DENSITY))
    weathering = fractal(rng, shape, 2.2 * DENSITY)
    tiles = building.roof * masonry(rng, shape, (10, 12)) * np.exp(0.2 * weathering)
    tiles = blend(tiles, (0.17, 0.17, 0.08), fractal(rng, shape, 1.5 * DENSITY) - 1)
    cover = 2.6 + 2 * weathering  # snow slides off in patches
    for along in rng.uniform(1.5, width - 1.5, int(width / 5)):
        skylight = (along, rng.uniform(1, slope - 2.4), 1.1, 1.4)
        _patch(tiles, *skylight)[:] = 0.45
        _patch(tiles, *skylight)[4:-4, 4:-4] = (0.03, 0.04, 0.06)
        _patch(cover, *skylight)[:] = 0
    return blend(tiles, SNOW * (1 + 0.03 * weathering), cover) if snowy else tiles


def _patch(texture: np.ndarray, along: float, up: float, width: float, height: float) -> np.ndarray:
    """A view of the rectangle whose lower edge has its middle at (along, up)."""
    edges = np.array([up, up + height, along - width / 2, along + width / 2])
    bottom, top, left, right = np.round(edges * DENSITY).astype(int).clip(0)
    return texture[bottom:top, left:right]


def _brickwork(
    building: Building, width: float, height: float, rng: np.random.Generator
) -> np.ndarray:
    shape = (round(height * DENSITY), round(width * DENSITY))
    hue = np.exp(noise(rng, shape, 1.4 * DENSITY) * (0.0, 0.08, 0.12))
    wall = building.brick * masonry(rng, shape, (4, 9)) * hue
    for _ in range(int(width * height / 14)):  # repairs in newer brick
        repair = (rng.uniform(0, width), rng.uniform(0, height), *rng.uniform(0.3, 1.1, 2))
        _patch(wall, *repair)[:] *= rng.choice([0.6, 1.45])
    ashlar = STONE * masonry(rng, shape, (12, 22))
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    plinth = rows < 0.85 * DENSITY
    courses = rows % round(STOREY * DENSITY) > (STOREY - 0.16) * DENSITY
    quoins = np.minimum(columns, shape[1] - columns) < 11 + 8 * (rows // 12 % 2)
    wall = blend(wall, ashlar, (plinth | courses | quoins)[..., None].astype(np.float32))
    return wall * np.exp(0.13 * fractal(rng, shape, 2 * DENSITY))


def _door(texture: np.ndarray, along: float, name: str, rng: np.random.Generator) -> None:
    _patch(texture, along, 0, 2.8, 3.4)[:] = STONE
    paint = np.array(INKS[rng.integers(4)]) * 0.35
    for side in (-0.48, 0.48):
        _patch(texture, along + side, 0.1, 0.9, 2.4)[:] = paint
        _patch(texture, along + side, 1.3, 0.55, 0.9)[:] = 0.02
    _inscribe(_patch(texture, along, 2.65, 2.5, 0.6), name.upper(), (0.03, 0.03, 0.03))


def _inscribe(patch: np.ndarray, text: str, colour: ArrayLike) -> None:
    lettering = np.zeros((40, 32 * len(text)), np.uint8)
    cv2.putText(lettering, text, (4, 32), cv2.FONT_HERSHEY_DUPLEX, 1.1, 255, 3)
    left, top, width, height = cv2.boundingRect(lettering)
    upright = lettering[top : top + height, left : left + width][::-1]
    ink = cv2.resize(upright, patch.shape[1::-1], interpolation=cv2.INTER_AREA)
    patch[:] = blend(patch, colour, ink[..., None] / 255)


def _banner(patch: np.ndarray, rng: np.random.Generator) -> None:
    field, *inks = rng.permutation(INKS)
    patch[:] = field
    for ink in inks[:2]:
        patch[:] = blend(patch, ink, 8 * (noise(rng, patch.shape, 18) - 0.6))
    _inscribe(patch[6:22, 6:-6], str(rng.integers(1850, 2000)), inks[2])
