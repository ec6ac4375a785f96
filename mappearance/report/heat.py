"""Heat maps of a metric over two axes: a panel for each method, all on one colour scale."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from mappearance.report.boards import Board
from mappearance.report.colours import INK, WORST_TO_BEST, ramp
from mappearance.report.wording import interval, number
from mappearance.scoring.metrics import METRICS
from mappearance.scoring.summary import JOINT_AXES, joint_axis


@dataclass(frozen=True)
class Tile:
    text: str
    detail: str
    fill: str
    ink: str
    heldout: bool


@dataclass(frozen=True)
class HeatMap:
    name: str
    title: str
    rows: list[str]
    columns: list[str]
    panels: dict[str, dict[tuple[str, str], Tile]]
    """By method, then by row and column."""
    note: str = "Blue is better. Outlined cells are held-out views, and the others control views."


def heat_maps(board: Board, metric: str) -> list[HeatMap]:
    maps = []
    for down, across in JOINT_AXES:
        axis, rows, columns = joint_axis(down, across), board.values(down), board.values(across)
        found = {
            (str(method), cell): row
            for method, cell, role in product(
                board.methods, product(rows, columns), reversed(board.roles)
            )
            if (row := board.mean(method, role, metric, axis, "-".join(cell))) and row.complete
        }
        if len({cell for _, cell in found}) < 2:
            continue
        merit = METRICS[metric].sign * np.array([row.mean for row in found.values()])
        shares = (merit - merit.min()) / (np.ptp(merit) or 1)
        panels: dict[str, dict[tuple[str, str], Tile]] = {}
        for ((name, cell), row), share, colour in zip(
            found.items(), shares, ramp(WORST_TO_BEST, shares), strict=True
        ):
            panels.setdefault(name, {})[cell] = Tile(
                number(row.mean, metric),
                f"n = {row.n}; {interval(row, metric)}",
                f"#{colour.tobytes().hex()}",
                "#ffffff" if share > 0.82 else INK,
                row.role == "heldout",
            )
        title = f"{METRICS[metric].title} by {down} and {across.replace('_', ' ')}"
        maps.append(HeatMap(f"{down}-{across}-{metric}", title, rows, columns, panels))
    return maps
