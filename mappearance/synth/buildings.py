"""Buildings in three dimensions: walls, pitched roofs, sills, chimneys and glass."""

from dataclasses import dataclass, field

import numpy as np

from mappearance.synth.facades import STONE, WINDOW, facade, roofing
from mappearance.synth.shapes import UP, Panel, Triangles, box, rectangle
from mappearance.synth.site import Building, stream

PITCH = 0.6  # rise over run
OVERHANG = 0.5
SIDES = np.array([(0, -1, 0), (1, 0, 0), (0, 1, 0), (-1, 0, 0)], dtype=float)


@dataclass
class Shell:
    panels: list[Panel] = field(default_factory=list)
    trim: list[Triangles] = field(default_factory=list)
    windows: list[np.ndarray] = field(default_factory=list)  # each one's panes, as triangles


def construct(building: Building, seed: int, snowy: bool) -> Shell:
    shell = Shell()
    ridge_axis = int(np.argmax(building.size))
    rise = PITCH * building.size.min() / 2
    for side, outward in enumerate(SIDES):
        # Opposite sides of a symmetric building draw the same numbers, and so come out alike.
        rng = stream(seed, building.name, side % 2 if building.symmetric else side)
        along = np.cross(UP, outward)
        width, depth = np.abs([along[:2], outward[:2]]) @ building.size
        corner = np.append(building.centre, 0) + (outward * depth - along * width) / 2
        gabled = bool(outward[ridge_axis])
        height = building.eaves + rise * gabled
        wall = facade(building, width, height, rng)
        eaves = building.eaves / height
        top = ((1, eaves), (0.5, 1), (0, eaves)) if gabled else ((1, 1), (0, 1))
        outline = ((0, 0), (1, 0), *top)
        shell.panels.append(Panel(corner, along * width, UP * height, wall.texture, outline))
        for distance, level in wall.windows:
            _add_window(shell, corner + along * distance + UP * level, along, outward)
        if not gabled:
            slope = (UP * PITCH - outward) * (depth / 2 + OVERHANG)
            span = width + 2 * OVERHANG
            gutter = corner + UP * building.eaves + (outward - along - UP * PITCH) * OVERHANG
            tiles = roofing(building, span, float(np.linalg.norm(slope)), snowy, rng)
            shell.panels.append(Panel(gutter, along * span, slope, tiles))
            chimney = gutter + along * span * rng.uniform(0.1, 0.9) + 0.7 * slope - UP * 0.5
            shell.trim.append(box(chimney, (1, 1, 2.6), building.brick))
            shell.trim.append(box(chimney + UP * 2.6, (1.25, 1.25, 0.2), STONE))
    return shell


def _add_window(shell: Shell, sill: np.ndarray, along: np.ndarray, outward: np.ndarray) -> None:
    width, height = WINDOW
    ledge = np.abs(along) * (width + 0.4) + np.abs(outward) * 0.4 + UP * 0.12
    shell.trim.append(box(sill - UP * 0.2, ledge, STONE))
    bar = 0.08  # the painted frame shows between the panes
    panes = [
        rectangle(
            sill + 0.02 * outward + along * left + UP * bottom,
            along * (width - bar) / 2,
            UP * (top - bottom),
        )
        for left in (-width / 2, bar / 2)
        for bottom, top in ((0, 0.62 * height), (0.62 * height + bar, height))
    ]
    shell.windows.append(np.concatenate(panes))
