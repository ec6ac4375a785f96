"""`mappear report`: the page, and its tables and plots as files for a paper."""

import math
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from mappearance.errors import UserError
from mappearance.files import refuse_in_scene, write_text
from mappearance.progress import track
from mappearance.report import formats
from mappearance.report.boards import Board, make_boards
from mappearance.report.page import write_page
from mappearance.report.pdf import write_pdf
from mappearance.report.sections import Exhibit, overviews, sections
from mappearance.report.strip import write_strip
from mappearance.report.tables import Table
from mappearance.report.wording import query_fields
from mappearance.runs.record import RUN_JSON
from mappearance.runs.results import TABLES, Results, read_results
from mappearance.tables import write_csv


def write_report(runs: str | Path | Sequence[str | Path], out: str | Path) -> Results:
    """Merge run folders into `out`/report.html, tables/, plots/ and comparison.png."""
    folders = [Path(run).expanduser() for run in ([runs] if isinstance(runs, str | Path) else runs)]
    if not folders:
        raise UserError("No run was given. Name at least one folder that `mappear eval` wrote.")
    results, out = read_results(*folders), Path(out).expanduser()
    if (out / RUN_JSON).exists() and {folder.resolve() for folder in folders} != {out.resolve()}:
        raise UserError(f"{out} holds a run, whose tables would be replaced. Give another --out.")
    refuse_in_scene(out, (fold.frozen.scene_root for fold in results.folds))
    write_files(results, out)
    return results


def write_files(results: Results, out: Path) -> None:
    write_page(results, out / "report.html", max_pixels=math.inf)
    for name in TABLES:
        write_csv(getattr(results, name), out / f"{name}.csv")

    boards = [board for board in make_boards(results) if board.headline]
    exhibits = [(board, item) for board in boards for s in sections(board).values() for item in s]
    taken: set[str] = set()
    for board, item in track([*((None, item) for item in overviews(boards)), *exhibits], "Report"):
        owner = f"{board.protocol}-" if board and len(boards) > 1 else ""
        _write_exhibit(item.exhibit, board, out, _file_name(owner + item.exhibit.name, taken))
    if boards:
        write_strip(boards[0], out / "comparison.png")


def _write_exhibit(exhibit: Exhibit, board: Board | None, out: Path, name: str) -> None:
    if isinstance(exhibit, Table):
        write_csv(formats.as_frame(exhibit), out / "tables" / f"{name}.csv")
        write_text(out / "tables" / f"{name}.md", formats.as_markdown(exhibit))
        write_text(out / "tables" / f"{name}.tex", formats.as_latex(exhibit))
    elif board:
        context = f"{board.title}. Query fields: {query_fields(board)}."
        write_pdf(exhibit, context, out / "plots" / f"{name}.pdf")


def _file_name(wanted: str, taken: set[str]) -> str:
    """One that every file system and LaTeX's \\input accept, and that no other exhibit has."""
    plain = re.sub(r"[^a-z0-9]+", "-", wanted.lower())[-120:].strip("-")
    name = next(n for i in count(1) if (n := f"{plain}-{i}" if i > 1 else plain) not in taken)
    taken.add(name)
    return name
