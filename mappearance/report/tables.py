"""The tables of a board, as text that the terminal, HTML, Markdown and LaTeX all set."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from mappearance.report.boards import (
    FLOOR,
    ROLES,
    SPLIT_ROLES,
    Board,
    Estimate,
    Method,
    RivalOf,
    in_natural_order,
)
from mappearance.report.wording import number, query_fields
from mappearance.scoring.intervals import THESE_SCENES, THESE_SESSIONS
from mappearance.scoring.metrics import METRICS
from mappearance.scoring.pooling import ALL_SCENES, INCOMPLETE

LIMITED = "†"
MISSING = "-"


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    """The number that `text` rounds."""
    margin: float | None = None
    """Half the width of its 95% interval."""
    detail: str = ""
    """The margin, as shown."""
    covers: str = ""
    strong: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    """Names its files."""
    title: str
    header: list[str]
    rows: list[list[Cell]]
    board: Board | None
    labels: int = 1
    """So many columns, from the left, hold words."""
    explanation: str = ""

    @property
    def caption(self) -> str:
        return f"{self.title}: {self.board.title}" if self.board else self.title

    @property
    def notes(self) -> list[str]:
        return [*filter(None, [self.explanation]), *footnotes(self.board, self.rows)]


def footnotes(board: Board | None, rows: list[list[Cell]]) -> list[str]:
    cells = [cell for row in rows for cell in row]
    covers = sorted({cell.covers for cell in cells if cell.detail})
    scopes = [f"{LIMITED} for {c}" if _is_limited(c) else f"for {c}" for c in covers]
    notes = [f"± is a 95% interval: {'; '.join(scopes)}."] if scopes else []
    if any(cell.text == INCOMPLETE for cell in cells):
        notes.append("An incomplete method lacks some views, so it has no mean.")
    return [*notes, f"Query fields: {query_fields(board)}."] if board else notes


def scores(board: Board, role: str) -> Table:
    rows = []
    for method in board.methods:
        means = [board.mean(method, role, metric) for metric in board.metrics]
        cells = [
            _cell(mean, metric, strong=role == board.roles[0] and _wins(board, method, metric))
            if mean or any(means)
            else Cell(INCOMPLETE)
            for mean, metric in zip(means, board.metrics, strict=True)
        ]
        rows.append([Cell(str(method)), Cell(board.isolation(method)), _count(means), *cells])
    title = f"{ROLES[role].capitalize()} views"
    return Table(role, title, ["Method", "Isolation", "n", *_titles(board)], rows, board, labels=2)


def gains(board: Board) -> Table:
    return _differences(board, "gain", f"Gain over {FLOOR}", board.floor)


def leads(board: Board) -> Table:
    best = board.methods[0]
    return _differences(board, "differences", f"Difference from {best}", lambda _: best)


def ablation(board: Board) -> Table:
    title = "Ablation of appearance models and settings"
    return _differences(board, "ablation", title, board.ablated, name_rivals=True)


def drops(board: Board) -> Table:
    rows = [
        [Cell(str(m)), *(_cell(board.drops.get((m, name)), name, "+") for name in board.metrics)]
        for m in board.methods
        if (m, board.metrics[0]) in board.drops
    ]
    return Table(
        "drop",
        "Change from control to held-out views",
        ["Method", *_titles(board)],
        rows,
        board,
        explanation="The views differ, so this includes how hard each set is.",
    )


def seeds(board: Board) -> Table:
    rows = []
    for method in board.methods:
        means = {name: board.mean(method, board.roles[0], name) for name in board.metrics}
        if count := max((int(m.seeds) for m in means.values() if m and m.seeds > 1), default=0):
            spreads = [
                _plain(m and m.seed_sd, METRICS[name].decimals + 1) for name, m in means.items()
            ]
            rows.append([Cell(str(method)), Cell(str(count), count), *spreads])
    header = ["Method", "Seeds", *_titles(board)]
    return Table("seeds", "Standard deviation over seeds", header, rows, board)


def conditions(board: Board, metric: str, role: str) -> Table:
    """An axis with one value would only repeat the overall mean, and is left out."""
    rows = []
    for axis in [*board.axes, "novelty", *board.scene_labels]:
        values = board.values(axis, role)
        for value in values if len(values) > 1 else []:
            means = [board.mean(method, role, metric, axis, value) for method in board.methods]
            rows.append(
                [Cell(axis), Cell(value), _count(means), *(_cell(m, metric) for m in means)]
            )
    title = f"{METRICS[metric].title} by condition, {ROLES[role]} views"
    header = ["Axis", "Value", "n", *map(str, board.methods)]
    return Table(f"conditions-{role}-{metric}", title, header, rows, board, labels=2)


def parts(board: Board, metric: str) -> Table:
    kind = "scene" if board.scene == ALL_SCENES else "fold"
    rows = []
    for part in board.parts:
        means = [part.mean(method, board.roles[0], metric) for method in board.methods]
        name = part.scene_title if kind == "scene" else part.fold
        rows.append([Cell(name), _count(means), *(_cell(mean, metric) for mean in means)])
    title = f"{METRICS[metric].title} by {kind}, {ROLES[board.roles[0]]} views"
    header = [kind.capitalize(), "n", *map(str, board.methods)]
    return Table(f"{kind}s-{metric}", title, header, rows, board)


def costs(board: Board) -> Table:
    facts = {
        "Training (s)": ("train_seconds", 1, 1),
        "Memory (GB)": ("peak_memory_bytes", 1e9, 2),
        "GPU memory (GB)": ("peak_gpu_memory_bytes", 1e9, 2),
    }
    rows = []
    for method in board.methods:
        jobs = [job for job in board.jobs[method] if job.status == "scored"]
        devices = ", ".join(sorted({job.device for job in jobs} - {""}))
        means = [_cell(board.mean(method, board.roles[0], name), name) for name in board.metrics]
        spent = [
            _plain(pd.Series([getattr(job, fact) for job in jobs], dtype=float).mean() / scale, d)
            for fact, scale, d in facts.values()
        ]
        rows.append([Cell(str(method)), Cell(devices or MISSING), *means, *spent])
    return Table(
        "cost",
        "Quality beside cost",
        ["Method", "Device", *_titles(board), *facts],
        rows,
        board,
        labels=2,
        explanation="Time and peak memory are means over jobs.",
    )


def overview(boards: list[Board], metric: str) -> Table:
    methods = list(dict.fromkeys(method for board in boards for method in board.methods))
    rows = []
    for board in boards:
        means = {method: board.mean(method, board.roles[0], metric) for method in methods}
        cells = [_cell(row, metric, strong=_wins(board, m, metric)) for m, row in means.items()]
        rows.append([Cell(board.title), Cell(query_fields(board)), _count(means.values()), *cells])
    title = f"{METRICS[metric].title} under each protocol"
    header = ["Protocol", "Query fields", "n", *map(str, methods)]
    return Table(f"overview-{metric}", title, header, rows if len(boards) > 1 else [], None, 2)


def coverage(board: Board) -> Table:
    """Images by role: for each condition in one split, or else for each split."""
    if len(board.splits) > 1:
        header = ["Scene", "Fold"]
        groups = {
            (fold.record.scene, fold.record.fold): fold.split["role"] for fold in board.splits
        }
    else:
        header, split, groups = ["Axis", "Value"], board.splits[0].split, {}
        for axis in board.axes:
            roles = dict(iter(split["role"].groupby(split[axis])))
            groups |= {(axis, value): roles[value] for value in in_natural_order(set(roles))}
    rows = []
    for labels, roles in groups.items():
        counts = Counter(roles.tolist())
        rows.append([*map(Cell, labels), *(_plain(counts[role], 0) for role in SPLIT_ROLES)])
    return Table("coverage", "Images by role", [*header, *SPLIT_ROLES.values()], rows, board, 2)


def filled(tables: Iterable[Table]) -> list[Table]:
    return [table for table in tables if table.rows]


def _differences(
    board: Board, name: str, title: str, rival_of: RivalOf, name_rivals: bool = False
) -> Table:
    rows = []
    for method in board.methods:
        found = [board.difference(method, rival_of(method), metric) for metric in board.metrics]
        if any(found):
            names = [method, rival_of(method)] if name_rivals else [method]
            cells = [_cell(row, m, "+") for row, m in zip(found, board.metrics, strict=True)]
            rows.append([*(Cell(str(name)) for name in names), _count(found), *cells])
    labels = ["Method", "Against"] if name_rivals else ["Method"]
    explanation = f"Paired differences on the same {ROLES[board.roles[0]]} views."
    header = [*labels, "n", *_titles(board)]
    return Table(name, title, header, rows, board, len(labels), explanation)


def _wins(board: Board, method: Method, metric: str) -> bool:
    ranked = board.ranked(metric)
    return len(ranked) > 1 and ranked[0] == method and not board.rivals_level_with_best(metric)


def _titles(board: Board) -> list[str]:
    return [METRICS[name].title for name in board.metrics]


def _is_limited(covers: str) -> bool:
    return covers in (THESE_SESSIONS, THESE_SCENES)


def _count(estimates: Iterable[Estimate | None]) -> Cell:
    return _plain(max((row.n for row in estimates if row), default=None), 0)


def _plain(value: float | None, decimals: int) -> Cell:
    return Cell(MISSING) if pd.isna(value) else Cell(f"{value:.{decimals}f}", value)


def _cell(row: Estimate | None, metric: str, sign: str = "", strong: bool = False) -> Cell:
    if row is None:
        return Cell(MISSING)
    if pd.isna(row.mean):
        return Cell(INCOMPLETE)
    text = number(row.mean, metric, sign)
    if pd.isna(row.high):
        return Cell(text, row.mean, covers=row.covers)
    margin = row.high - row.mean
    detail = f"±{number(margin, metric)}{LIMITED if _is_limited(row.covers) else ''}"
    return Cell(text, row.mean, margin, detail, row.covers, strong)
