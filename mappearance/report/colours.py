"""The colours of charts and error maps."""

from collections.abc import Sequence

import numpy as np

from mappearance.report.boards import FLOOR, Method

INK = "#1f2937"
GREY = "#8b929c"
# In the order of drawing. These and the first of the methods' stay apart for the colour-blind.
ROLE_COLOURS = {"unused": "#cfd4db", "train": GREY, "control": "#0072b2", "heldout": "#d55e00"}
METHOD_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#5e3c99", "#a6761d", "#b2182b", "#66a61e", "#003c30", "#f781bf"),
)
WORST_TO_BEST = np.array([(250, 225, 200), (243, 244, 230), (140, 200, 190), (20, 100, 130)])
SMALL_TO_LARGE = np.array(
    [(0, 0, 8), (80, 20, 110), (190, 55, 80), (250, 140, 10), (252, 250, 170)]
)


def method_colour(method: Method, methods: Sequence[Method]) -> str:
    """By name, not by rank, so that a method keeps its colour from chart to chart."""
    if method.baseline == FLOOR:
        return GREY
    coloured = sorted(other for other in methods if other.baseline != FLOOR)
    return METHOD_COLOURS[coloured.index(method) % len(METHOD_COLOURS)]


def ramp(stops: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """N×3 uint8: the colours at `shares`, from 0 to 1, of the way along `stops`."""
    places = np.linspace(0, 1, len(stops))
    return np.column_stack([np.interp(shares, places, part) for part in stops.T]).astype(np.uint8)
