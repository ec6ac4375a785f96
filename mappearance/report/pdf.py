"""Draws charts and heat maps as PDF, with text that stays text."""

import textwrap
import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mappearance.files import atomic
from mappearance.report.charts import Chart
from mappearance.report.colours import INK
from mappearance.report.heat import HeatMap
from mappearance.report.wording import printable

WIDTH = 5.5  # inches: the text of a one-column paper
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a label is a dollar
    "text.usetex": False,
    "pdf.fonttype": 42,  # conferences refuse Type 3 fonts
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e5e7eb",
}
MARKS: dict[str, dict[str, Any]] = {
    "dots": {"linestyle": "", "marker": "o", "markersize": 3, "mew": 0, "alpha": 0.6},
    "points": {"linestyle": "", "marker": "o", "markersize": 4},
    "line": {"linewidth": 1.3},
}


def write_pdf(chart: Chart | HeatMap, context: str, path: Path) -> None:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(), atomic(path) as scratch:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _chart(chart) if isinstance(chart, Chart) else _heat_map(chart)
        figure.suptitle(_wrap(chart.title, 70), fontsize=9, fontweight="bold")
        figure.supxlabel(_wrap(f"{context} {chart.note}", 110), fontsize=6, color="#555555")
        figure.savefig(scratch, metadata={"CreationDate": None})


def _wrap(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)


def _chart(chart: Chart) -> Figure:
    height = 1.5 + len(chart.rows) * (0.16 + 0.1 * len(chart.series)) if chart.rows else 3.8
    figure = Figure((WIDTH, height), layout="constrained")
    axes, legend = figure.add_subplot(), {}
    for series in chart.series:
        if series.style == "bars":
            handle = axes.barh(series.y, series.x, 0.62 / len(chart.series), color=series.colour)[0]
        else:
            (handle,) = axes.plot(series.x, series.y, color=series.colour, **MARKS[series.style])
        if len(series.intervals):
            colour = INK if series.style == "bars" else series.colour
            axes.hlines(series.y, *series.intervals.T, color=colour, linewidth=1.2)
        if series.name:
            legend[_wrap(series.name, 24)] = handle
    if chart.rows:
        axes.set_yticks(range(len(chart.rows)), [_wrap(row, 36) for row in chart.rows])
        axes.set_ylim(len(chart.rows) - 0.5, -0.5)
    if chart.from_zero:
        axes.axvline(0, color=INK, linewidth=0.8)
    if chart.equal_scales:
        axes.set_aspect("equal", "datalim")
    if legend:
        axes.legend(legend.values(), legend, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid()
    return figure


def _heat_map(heat: HeatMap) -> Figure:
    across = min(len(heat.panels), 3)
    down = -(-len(heat.panels) // across)
    figure = Figure((WIDTH, 0.8 + down * (0.6 + 0.28 * len(heat.rows))), layout="constrained")
    for place, (method, tiles) in enumerate(heat.panels.items()):
        axes = figure.add_subplot(down, across, place + 1, frame_on=False)
        for (row, column), tile in tiles.items():
            x, y = heat.columns.index(column), heat.rows.index(row)
            edge = INK if tile.heldout else "none"
            axes.add_patch(Rectangle((x - 0.46, y - 0.44), 0.92, 0.88, fc=tile.fill, ec=edge))
            axes.text(x, y, tile.text, color=tile.ink, ha="center", va="center", fontsize=7)
        axes.set_xticks(range(len(heat.columns)), [_wrap(name, 10) for name in heat.columns])
        axes.set_yticks(range(len(heat.rows)), [_wrap(name, 16) for name in heat.rows])
        axes.set(xlim=(-0.5, len(heat.columns) - 0.5), ylim=(len(heat.rows) - 0.5, -0.5))
        axes.set_title(_wrap(method, 26))
        axes.tick_params(length=0, labelleft=place % across == 0)
    return figure
