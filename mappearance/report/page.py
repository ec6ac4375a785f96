"""report.html: one file that needs no network, no scene and no run folder to open."""

import base64
import gzip
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from mappearance import __version__
from mappearance.files import write_text
from mappearance.progress import warn
from mappearance.report import svg, wording
from mappearance.report.boards import Board, make_boards
from mappearance.report.colours import SMALL_TO_LARGE
from mappearance.report.gallery import FULL_ERROR, gallery
from mappearance.report.sections import overviews, sections
from mappearance.scoring.metrics import METRICS

if TYPE_CHECKING:
    from mappearance.runs.results import Results

QUICK_PIXELS = 12e6  # about a second of reading renders

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {}  # keys keep their order
_templates.globals.update(draw=svg.draw, wording=wording, METRICS=METRICS)


def write_page(results: "Results", path: str | Path, max_pixels: float = QUICK_PIXELS) -> None:
    boards = make_boards(results)
    bodies = [_body(board) for board in boards]
    pictures = gallery(boards, max_pixels)
    data = {
        "views": pictures["views"],
        "metrics": {name: {"title": m.title, "sign": m.sign} for name, m in METRICS.items()},
        "boards": [
            {
                "metrics": board.metrics,
                "methods": [str(method) for method in board.methods],
                "views": len(board.per_image.drop_duplicates(["scene", "fold", "query"])),
                # Packed, a board costs the browser nothing until it is chosen.
                "body": base64.b64encode(gzip.compress(body.encode(), 6, mtime=0)).decode(),
            }
            for board, body in zip(boards, bodies, strict=True)
        ],
    }
    page = _templates.get_template("page.html").render(
        boards=boards,
        first_body=bodies[0] if bodies else "",
        overviews=overviews(boards),
        warnings=[*wording.gaps(results), *pictures["problems"]],
        data=data,
        version=__version__,
    )
    write_text(Path(path), page)
    for problem in pictures["problems"]:
        warn(problem)


def _body(board: Board) -> str:
    return _templates.get_template("board.html").render(
        board=board,
        sections=sections(board),
        full_error=FULL_ERROR,
        error_colours=[f"#{bytes(stop.tolist()).hex()}" for stop in SMALL_TO_LARGE],
    )
