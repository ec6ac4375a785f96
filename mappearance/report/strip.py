"""comparison.png: a few held-out photographs, each beside every method's render."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from mappearance.conditions.labels import VALUES
from mappearance.files import atomic
from mappearance.progress import warn
from mappearance.report.boards import ROLES, Board, Method
from mappearance.report.colours import INK
from mappearance.report.views import VIEW_KEY, View, first_seeds, load_view
from mappearance.report.wording import number, printable, unit
from mappearance.scoring.metrics import METRICS

QUARTILES = (0.25, 0.5, 0.75)
MAX_METHODS = 8
GAP, LINE, FONT_SIZE = 4, 28, 15
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


def write_strip(board: Board, path: Path) -> None:
    """Nothing is written, and a warning says so, if the pictures can no longer be read."""
    views = _typical_views(board)
    photographs = [Image.fromarray(v.photograph) for v in views if v.photograph is not None]
    if not views or len(photographs) < len(views):
        warn(f"{path.name} was not made: it needs both the scene and the renders.")
        return
    methods = [m for m in board.methods if any(m in view.renders for view in views)][:MAX_METHODS]
    width = int(np.clip(photographs[0].width, 256, 480))
    height = round(width * photographs[0].height / photographs[0].width)
    size = (len(methods) + 1) * (width + GAP) + GAP, len(views) * (height + GAP) + 2 * LINE
    sheet = Image.new("RGB", size, "white")
    pen, metric = ImageDraw.Draw(sheet, "RGBA"), board.metrics[0]

    def label(text: str, x: float, y: float, room: int, anchor: str, colour: str = INK) -> None:
        text, font = printable(text), ImageFont.truetype(FONT, FONT_SIZE)
        fitted = font.font_variant(size=FONT_SIZE * min(1, room / font.getlength(text)))
        pen.text((x, y), text, colour, fitted, anchor)

    def tile(image: Image.Image, column: int, row: int) -> tuple[int, int]:
        corner = GAP + column * (width + GAP), LINE + row * (height + GAP)
        sheet.paste(ImageOps.pad(image, (width, height), color="white"), corner)
        return corner

    for column, name in enumerate(["photograph", *map(str, methods)]):
        label(name, GAP + column * (width + GAP) + width / 2, LINE / 2, width - 8, "mm")
    for row, (view, photograph) in enumerate(zip(views, photographs, strict=True)):
        tile(photograph, 0, row)
        for column, method in enumerate(methods, 1):
            if render := view.renders.get(method):
                x, y = tile(Image.fromarray(render.pixels), column, row)
                pen.rectangle((x, y, x + 78, y + 22), (0, 0, 0, 150))
                score = number(render.row[metric], metric) + unit(metric)
                label(score, x + 39, y + 11, 70, "mm", "white")
    caption = (
        f"{ROLES[board.roles[0]].capitalize()} views of {board.title}, with {METRICS[metric].title}"
    )
    label(caption, GAP, size[1] - LINE / 2 - 2, size[0] - 2 * GAP, "lm", "#555555")
    with atomic(path) as scratch:
        sheet.save(scratch, optimize=True)


def _typical_views(board: Board) -> list[View]:
    """The leading method's median at each elevation, or its quartiles: none is picked for looks."""
    rows, metric = first_seeds(board), board.metrics[0]
    rows = rows[rows["role"] == board.roles[0]].dropna(subset=metric)
    scores = dict(iter(rows.groupby(list(Method._fields))))
    leader = next((scores[method] for method in board.methods if method in scores), rows)
    leader = leader.sort_values(metric, ascending=METRICS[metric].sign < 0, kind="stable")
    levels = [leader[leader["elevation"] == level] for level in VALUES["elevation"]]
    picks = [(level, 0.5) for level in levels]
    if any(level.empty for level in levels):
        picks = [(leader, quantile) for quantile in QUARTILES if len(leader)]
    keys = dict.fromkeys(tuple(part[VIEW_KEY].iloc[int(q * len(part))]) for part, q in picks)
    return [load_view(board, rows.groupby(VIEW_KEY).get_group(key)) for key in keys]
