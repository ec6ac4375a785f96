"""What each chart shows. svg.py draws these on the page, and pdf.py for a paper."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from mappearance.report.boards import ROLES, SPLIT_ROLES, Board, Estimate, Method, RivalOf
from mappearance.report.colours import INK, ROLE_COLOURS, method_colour
from mappearance.scoring.metrics import METRICS

MAX_DOTS = 4000
MAX_MAPS = 4
DISTANCES = {
    "nearest_distance": "distance to the nearest training view (scene units)",
    "nearest_days": "days to the nearest training view",
}


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    style: Literal["dots", "line", "points", "bars"]
    x: np.ndarray
    y: np.ndarray
    intervals: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """The low and high of each x, for points and bars."""


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    note: str = ""
    rows: Sequence[str] = ()
    """Where given, y counts these from the top."""
    from_zero: bool = False
    equal_scales: bool = False


def leads(board: Board, metric: str) -> list[Chart]:
    ranked = board.ranked(metric)
    if not ranked:
        return []
    title = f"Difference from {ranked[0]}"
    return _differences(board, metric, "differences", title, lambda _: ranked[0])


def ablation(board: Board, metric: str) -> list[Chart]:
    title = "What each appearance model or setting adds"
    return _differences(board, metric, "ablation", title, board.ablated)


def roles(board: Board, metric: str) -> list[Chart]:
    means = {
        (ROLES[role], ROLE_COLOURS[role]): [board.mean(m, role, metric) for m in board.methods]
        for role in board.roles
    }
    title = "Control against held-out views" if len(means) > 1 else "Means"
    return _rows(f"roles-{metric}", title, _axis(metric), board.methods, means, "points")


def scene_labels(board: Board, metric: str) -> list[Chart]:
    charts = []
    for axis in board.scene_labels:
        values = board.values(axis)
        means = {
            (str(method), method_colour(method, board.methods)): [
                board.mean(method, board.roles[0], metric, axis, value) for value in values
            ]
            for method in board.methods
        }
        charts += _rows(f"{axis}-{metric}", f"By {axis}", _axis(metric), values, means, "bars")
    return charts


def distances(board: Board, metric: str) -> list[Chart]:
    charts = []
    for column, label in DISTANCES.items():
        dots = _dots(board, column, metric, board.roles)
        if dots and np.ptp(np.concatenate([series.x for series in dots])) > 0:
            title = "Against distance in " + ("time" if column == "nearest_days" else "space")
            note = "A dot is one render of a test view. Lines are binned means."
            series = [*dots, *map(_trend, dots)]
            charts.append(Chart(f"{column}-{metric}", title, label, _axis(metric), series, note))
    return charts


def distribution(board: Board, metric: str) -> list[Chart]:
    scores = _pairs(board, metric, metric, board.roles[:1])
    if not scores:
        return []
    everything = np.concatenate([pairs[0] for pairs in scores.values()])
    edges = np.histogram_bin_edges(everything, min(int(len(everything) ** 0.5) + 2, 40))
    series = []
    for method, (values, _) in scores.items():
        share = 100 * np.histogram(values, edges)[0] / len(values)
        outline = np.repeat(edges, 2), np.pad(np.repeat(share, 2), 1)
        series.append(Series(str(method), method_colour(method, board.methods), "line", *outline))
    title, y_label = (
        f"Distribution of {METRICS[metric].title}",
        f"% of {ROLES[board.roles[0]]} views",
    )
    return [Chart(f"distribution-{metric}", title, _axis(metric), y_label, series)]


def correlation(board: Board) -> list[Chart]:
    scores = _pairs(board, "psnr", "ssim", board.roles[:1])
    if not scores:
        return []
    found = [
        f"{method} {np.corrcoef(pairs)[0, 1]:.2f}"
        for method, pairs in scores.items()
        if pairs.shape[1] > 2 and np.ptp(pairs, axis=1).all()
    ]
    note = f"Pearson's r: {', '.join(found)}." if found else ""
    dots = _dots(board, "psnr", "ssim", board.roles[:1])
    return [Chart("correlation", "SSIM against PSNR", _axis("psnr"), _axis("ssim"), dots, note)]


def camera_maps(board: Board) -> list[Chart]:
    charts = []
    for number, fold in enumerate(board.splits[:MAX_MAPS], 1):
        posed = fold.split[fold.split["x"].notna()]
        plan, role = _from_above(posed), posed["role"].to_numpy()
        series = [
            Series(SPLIT_ROLES[name], colour, "dots", *_thinned(plan[role == name].T, MAX_DOTS))
            for name, colour in ROLE_COLOURS.items()
            if name in role
        ]
        title = f"Cameras by role: {fold.record.label}"
        charts.append(Chart(f"cameras-{number}", title, "", "", series, equal_scales=True))
    return charts


def _from_above(posed: pd.DataFrame) -> np.ndarray:
    """A scene's frame has no up, so take it from the heights, or else the flattest direction."""
    centres = posed[["x", "y", "z"]].to_numpy()
    centres, height = centres - centres.mean(axis=0), posed["height"].to_numpy(float)
    known = np.isfinite(height)
    if known.sum() > 3 and np.ptp(height[known]) > 0:
        fit = np.column_stack([centres[known], np.ones(known.sum())])
        up = np.linalg.lstsq(fit, height[known])[0][:3, None]
        centres = centres - centres @ up @ np.linalg.pinv(up)
    return centres @ np.linalg.eigh(centres.T @ centres).eigenvectors[:, :0:-1]


def _axis(metric: str) -> str:
    better = "higher" if METRICS[metric].sign > 0 else "lower"
    return f"{METRICS[metric].title} ({'dB, ' if metric == 'psnr' else ''}{better} is better)"


def _differences(board: Board, metric: str, name: str, title: str, rival: RivalOf) -> list[Chart]:
    rows = {
        f"{method} vs {rival(method)}" if name == "ablation" else str(method): row
        for method in board.methods
        if (row := board.difference(method, rival(method), metric))
    }
    label, means = f"paired difference in {_axis(metric)}", {("", INK): list(rows.values())}
    return _rows(f"{name}-{metric}", title, label, list(rows), means, "points", from_zero=True)


def _rows(
    name: str,
    title: str,
    x_label: str,
    rows: Sequence[object],
    means: dict[tuple[str, str], list[Estimate | None]],
    style: Literal["points", "bars"],
    from_zero: bool = False,
) -> list[Chart]:
    """`means` holds, by a series's name and colour, an estimate for each row."""
    series, covers = [], set()
    for place, ((label, colour), estimates) in enumerate(means.items()):
        known = {y: row for y, row in enumerate(estimates) if row and not np.isnan(row.mean)}
        if known:
            numbers = np.array([(row.mean, row.low, row.high) for row in known.values()])
            y = np.array(list(known)) + 0.7 * ((place + 0.5) / len(means) - 0.5)
            series.append(Series(label, colour, style, numbers[:, 0], y, numbers[:, 1:]))
            covers |= {row.covers for row in known.values() if not np.isnan(row.low)}
    note = f"Lines are 95% intervals, for {', or for '.join(sorted(covers))}." if covers else ""
    labels, from_zero = [str(row) for row in rows], from_zero or style == "bars"
    return [Chart(name, title, x_label, "", series, note, labels, from_zero)] if series else []


def _pairs(board: Board, x: str, y: str, roles: list[str]) -> dict[Method, np.ndarray]:
    """For each method, 2×N: the two columns of its rows where both are known."""
    table = board.columns
    if x not in table or y not in table:
        return {}
    pairs = np.array([table[x], table[y]], float)
    usable = np.isfinite(pairs).all(axis=0) & np.isin(table["role"], roles)
    found = {
        m: pairs[:, usable & (table["baseline"] == m.baseline) & (table["variant"] == m.variant)]
        for m in board.methods
    }
    return {method: pairs for method, pairs in found.items() if pairs.size}


def _thinned(pairs: np.ndarray, most: int) -> np.ndarray:
    return pairs[:, np.random.default_rng(0).permutation(pairs.shape[1])[:most]]


def _dots(board: Board, x: str, y: str, roles: list[str]) -> list[Series]:
    found = _pairs(board, x, y, roles)
    return [
        Series(
            str(m), method_colour(m, board.methods), "dots", *_thinned(p, MAX_DOTS // len(found))
        )
        for m, p in found.items()
    ]


def _trend(dots: Series) -> Series:
    shares = np.array_split(np.argsort(dots.x), np.clip(len(dots.x) // 12, 1, 8))
    x, y = (np.array([values[share].mean() for share in shares]) for values in (dots.x, dots.y))
    return Series("", dots.colour, "line", x, y)
