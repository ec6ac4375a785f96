"""Chooses the views that the page shows, and embeds their pictures within a budget."""

import base64
import io
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageChops

from mappearance.report.boards import ROLES, Board, Method
from mappearance.report.colours import SMALL_TO_LARGE, ramp
from mappearance.report.views import VIEW_KEY, View, first_seeds, load_view
from mappearance.report.wording import number

MAX_BYTES = 12_000_000
MAX_VIEWS = 400
FEWEST_VIEWS = 10
LONG_SIDE = 640
FULL_ERROR = 0.25
MASKED = (120, 120, 120)

_PALETTE = ramp(SMALL_TO_LARGE, np.arange(256) / 255 / FULL_ERROR).tobytes()


def gallery(boards: list[Board], max_pixels: float) -> dict[str, Any]:
    """Reads about `max_pixels` of photographs and renders, which is what takes the time."""
    views: list[dict[str, Any]] = []
    problems: dict[str, str] = {}
    pixels = size = 0
    # Protocols take turns, so that each has its best and worst before any has a second view.
    turns = zip_longest(*(_by_interest(board) for board in boards if board.headline))
    for board, rows in islice(filter(None, chain.from_iterable(turns)), MAX_VIEWS):
        enough = pixels >= max_pixels and len(views) >= FEWEST_VIEWS
        if enough or size >= MAX_BYTES:
            break
        view = load_view(board, rows)
        problems |= view.problems
        if not view.renders:
            continue
        entry = _entry(board, view)
        task = tuple(view.row[VIEW_KEY[:3]])
        entry["boards"] = [i for i, other in enumerate(boards) if task in other.tasks]
        views.append(entry)
        pixels += sum(render.pixels.size // 3 for render in view.renders.values())
        size += len(str(entry))
    return {"views": views, "problems": list(problems.values())}


def _by_interest(board: Board) -> Iterator[tuple[Board, pd.DataFrame]]:
    """Each method's worst and best, then a view of each condition, then the rest at random."""
    rows = first_seeds(board)
    view = rows.groupby(VIEW_KEY).ngroup()
    headline = rows[rows["role"] == board.roles[0]]
    order = []
    for metric in board.metrics:
        scores = headline.dropna(subset=metric).groupby(list(Method._fields))[metric]
        order += [*scores.idxmin(), *scores.idxmax()]
    shuffled = rows.sample(frac=1, random_state=0)
    shuffled = shuffled.sort_values("role", key=lambda role: role != board.roles[0], kind="stable")
    for axis in ["fold", *board.axes, "scene"]:
        order += list(shuffled.drop_duplicates(["role", axis]).index)
    for chosen in view[[*order, *shuffled.index]].unique():
        yield board, rows[view == chosen]


def _entry(board: Board, view: View) -> dict[str, Any]:
    conditions = {"role": ROLES[view.row["role"]]} | {
        axis: view.row[axis]
        for axis in [*board.axes, "novelty", "scene", "fold"]
        if pd.notna(view.row[axis])
    }
    photograph = None if view.photograph is None else Image.fromarray(view.photograph)
    renders = {}
    for method, render in view.renders.items():
        image = Image.fromarray(render.pixels)
        scores = {metric: render.row[metric] for metric in board.metrics}
        renders[str(method)] = {
            "image": _embedded(image),
            "error": photograph and _embedded(error_map(image, photograph, view.mask)),
            "seed": int(render.row["seed"]),
            "scores": {m: number(score, m) for m, score in scores.items() if pd.notna(score)},
        }
    return {
        "name": view.row["image"],
        "conditions": conditions,
        "photograph": photograph and _embedded(photograph),
        "renders": renders,
    }


def error_map(render: Image.Image, photograph: Image.Image, mask: np.ndarray | None) -> Image.Image:
    """The mean absolute error of each pixel's channels, on one scale for all views."""
    error = ImageChops.difference(render, photograph).convert("L", (1 / 3, 1 / 3, 1 / 3, 0))
    error.putpalette(_PALETTE)
    coloured = error.convert("RGB")
    if mask is not None:
        coloured.paste(MASKED, mask=Image.fromarray(~mask))
    return coloured


def _embedded(image: Image.Image) -> str:
    small, stream = image.copy(), io.BytesIO()
    small.thumbnail((LONG_SIDE, LONG_SIDE))
    small.save(stream, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"
