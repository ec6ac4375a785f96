"""Draws a chart as inline SVG, which spares every run the import of matplotlib."""

import math
from collections.abc import Callable

import numpy as np
from markupsafe import Markup, escape

from mappearance.report.charts import Chart, Series

PLOT_WIDTH, PLOT_HEIGHT = 440, 250
TOP, RIGHT, BOTTOM = 8, 16, 42
LETTER_WIDTH = 6.8

Scale = Callable[[np.ndarray], np.ndarray]


def draw(chart: Chart) -> Markup:
    left, width, height = 56, PLOT_WIDTH, PLOT_HEIGHT
    xs = [part.ravel() for series in chart.series for part in (series.x, series.intervals)]
    x_range = _extent(np.concatenate([*xs, [0] * chart.from_zero]))
    y_range = _extent(np.concatenate([series.y for series in chart.series]))
    if chart.rows:
        left = int(LETTER_WIDTH * max(map(len, chart.rows))) + 16
        width = max(PLOT_WIDTH + 56 - left, 300)
        height = len(chart.rows) * (18 + 12 * len(chart.series))
        y_range = np.array([len(chart.rows) - 0.5, -0.5])
    if chart.equal_scales:
        left, width, height = RIGHT, PLOT_WIDTH + 40, PLOT_HEIGHT + 110
        unit = max(np.ptp(x_range) / width, np.ptp(y_range) / height) * np.array([-0.5, 0.5])
        x_range, y_range = x_range.mean() + unit * width, y_range.mean() + unit * height
    base = TOP + height

    def x(values: np.ndarray) -> np.ndarray:
        return (left + (values - x_range[0]) / np.diff(x_range) * width).round(1)

    def y(values: np.ndarray) -> np.ndarray:
        return (base - (values - y_range[0]) / np.diff(y_range) * height).round(1)

    parts = []
    x_ticks = _ticks(x_range)
    y_ticks = np.arange(len(chart.rows)) if chart.rows else _ticks(y_range)
    for tick, at in zip(x_ticks, x(x_ticks), strict=True):
        kind = "zero" if chart.from_zero and tick == 0 else "rule"
        parts += [
            f'<path class="{kind}" d="M{at} {TOP}V{base}"/>',
            _text(f"{tick:zg}", at, base + 16),
        ]
    for label, at in zip(chart.rows or [f"{t:zg}" for t in y_ticks], y(y_ticks), strict=True):
        parts.append(f'<path class="rule" d="M{left} {at}h{width}"/>')
        if not chart.equal_scales:
            parts.append(_text(label, left - 8, at + 4, "end"))
    parts.append(_text(chart.x_label, left + width / 2, base + 35))
    parts.append(f'<g transform="rotate(-90)">{_text(chart.y_label, -TOP - height / 2, 12)}</g>')
    thickness = 0.62 * height / max(len(chart.rows), 1) / len(chart.series)
    parts += [_marks(series, x, y, thickness) for series in chart.series]
    return Markup(
        f'<svg viewBox="0 0 {left + width + RIGHT} {base + BOTTOM}" role="img" '
        f'aria-label="{escape(chart.title)}">{"".join(parts)}</svg>'
    )


def _marks(series: Series, x: Scale, y: Scale, thickness: float) -> str:
    def path(steps: list[str], width: float, style: str, colour: str = series.colour) -> str:
        stroke = f'stroke="{colour}" stroke-width="{width:.1f}"'
        return f'<path class="{style}" {stroke} d="{"".join(steps)}"/>'

    points = list(zip(x(series.x).tolist(), y(series.y).tolist(), strict=True))
    dots = [f"M{a} {b}h0" for a, b in points]  # a round cap on a line of no length
    if series.style == "dots":
        return path(dots, 5 if len(dots) < 300 else 3, "dots")
    if series.style == "line":
        return path(["M", *(f"{a} {b} " for a, b in points)], 2, "line")
    whiskers = [
        f"M{low} {b}H{high}"
        for (low, high), (_, b) in zip(x(series.intervals), points, strict=True)
        if not math.isnan(low)
    ]
    if series.style == "points":
        return path(whiskers, 2, "line") + path(dots, 8, "line")
    bars = [f"M{x(np.zeros(1))[0]} {b}H{a}" for a, b in points]
    return path(bars, thickness, "bars") + path(whiskers, 1.5, "line", "currentColor")


def _text(text: str, x: float, y: float, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _extent(values: np.ndarray) -> np.ndarray:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.04 * (high - low) or 0.5
    return np.array([low - margin, high + margin])


def _ticks(extent: np.ndarray) -> np.ndarray:
    rough = np.ptp(extent) / 7
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return np.arange(math.ceil(extent[0] / step), math.floor(extent[1] / step) + 1) * step
