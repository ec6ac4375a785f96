"""The tables that end a run, set for 80 columns or more."""

from typing import TYPE_CHECKING, Literal

import rich.box
import rich.table
from rich.align import Align
from rich.console import Console
from rich.text import Text

from mappearance.progress import plain_console
from mappearance.report import tables, wording
from mappearance.report.boards import Board, make_boards
from mappearance.report.tables import Cell, Table
from mappearance.report.wording import printable
from mappearance.scoring.metrics import METRICS

if TYPE_CHECKING:
    from mappearance.runs.results import Results

MAX_ROWS = 24
GAP = 2


def print_results(results: "Results", console: Console | None = None) -> None:
    console = console or plain_console()
    headlines = [board for board in make_boards(results) if board.headline]
    for board in headlines:
        _print_board(console, board, detailed=len(headlines) == 1)
    if headlines:
        _say(console, wording.JOINT_POSES, "dim")
    _say_all(console, wording.gaps(results), "yellow")


def _print_board(console: Console, board: Board, detailed: bool) -> None:
    """From the detail to the headline, which so stays on the screen."""
    first, role = board.metrics[0], board.roles[0]
    shown = [tables.parts(board, first)]
    if detailed:
        shown += [tables.conditions(board, first, name) for name in reversed(board.roles)]
        shown += [tables.scores(board, name) for name in board.roles[1:]]
        shown += [tables.drops(board), tables.seeds(board), tables.ablation(board)]
    shown = tables.filled([*shown, tables.gains(board), tables.scores(board, role)])

    console.print()
    console.rule(Text(printable(board.title), "bold"), align="left", style="dim")
    for table in shown:
        _print_table(console, table)
    console.print()
    if contested := [metric for metric in board.metrics if len(board.ranked(metric)) > 1]:
        for metric in contested:
            _say(console, f"{METRICS[metric].title}: {'. '.join(wording.verdict(board, metric))}")
        console.print()
    notes = tables.footnotes(board, [row for table in shown for row in table.rows])
    notes += [wording.LONE_SEED] if board.has_lone_seed else []
    _say(console, " ".join([f"{board.title}.", *notes]), "dim")
    _say_all(console, wording.remarks(board), "dim")
    _say_all(console, wording.faults(board), "yellow")


def _print_table(console: Console, table: Table) -> None:
    """Columns that do not fit go to a further table, with the labels repeated."""
    rows = table.rows[:MAX_ROWS]
    columns = [_texts([row[index] for row in rows]) for index in range(len(table.header))]
    # A long name wraps, rather than squeeze the numbers.
    widths = [
        min(max(len(title), *map(len, texts)), max(console.width // 4, 16)) + GAP
        for title, texts in zip(table.header, columns, strict=True)
    ]
    labels = list(range(table.labels))
    pages = [labels]
    for index in range(table.labels, len(widths)):
        if (
            pages[-1] != labels
            and sum(widths[i] for i in [*pages[-1], index]) > console.width + GAP
        ):
            pages.append(labels)
        pages[-1] = [*pages[-1], index]

    console.print()
    _say(console, table.title, "bold")
    spare = max(console.width + GAP - sum(widths), 0)
    for page in pages:
        grid = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for index in page:
            grid.add_column(
                Text(printable(table.header[index]), justify=_side(table, index)),
                overflow="fold",
                max_width=widths[index] - GAP + (spare if index == 0 else 0),
            )
        for row in zip(*(columns[index] for index in page), strict=True):
            cells = zip(row, page, strict=True)
            grid.add_row(*(Align(text, _side(table, index)) for text, index in cells))
        console.print(grid)
    if len(table.rows) > MAX_ROWS:
        _say(console, f"... and {len(table.rows) - MAX_ROWS} more rows in report.html", "dim")


def _side(table: Table, column: int) -> Literal["left", "right"]:
    return "left" if column < table.labels else "right"


def _texts(cells: list[Cell]) -> list[Text]:
    """Means line up on their right, and margins on their left."""
    means = max((len(cell.text) for cell in cells if cell.detail), default=0)
    margins = max(len(cell.detail) for cell in cells)
    return [
        Text.assemble(
            (cell.text.rjust(means), "bold green" if cell.strong else ""),
            (f" {cell.detail:{margins}}", "dim"),
        )
        if cell.detail
        else Text(printable(cell.text))
        for cell in cells
    ]


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style))


def _say_all(console: Console, lines: list[str], style: str) -> None:
    for line in lines[:MAX_ROWS]:
        _say(console, line, style)
    if len(lines) > MAX_ROWS:
        _say(console, f"... and {len(lines) - MAX_ROWS} more in report.html", style)
