"""Loads a test view's photograph and each method's render of it, for pictures."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mappearance.errors import UserError
from mappearance.report.boards import Board, Method

VIEW_KEY = ["scene", "protocol", "fold", "query"]


@dataclass(frozen=True)
class Render:
    pixels: np.ndarray
    row: pd.Series
    """Its row of per_image.csv."""


@dataclass(frozen=True)
class View:
    row: pd.Series
    """Any one of its rows, for its name and conditions."""
    photograph: np.ndarray | None
    mask: np.ndarray | None
    renders: dict[Method, Render]
    problems: dict[str, str]
    """Why `photographs` or `renders` are missing."""


def first_seeds(board: Board) -> pd.DataFrame:
    """The rows that pictures are made from: those of each method's lowest seed."""
    rows = board.per_image.sort_values("seed", kind="stable")
    return rows.drop_duplicates([*VIEW_KEY, *Method._fields]).sort_index()


def load_view(board: Board, rows: pd.DataFrame) -> View:
    """`rows` are of one view. What cannot be read is left out, and said in `problems`."""
    first = rows.iloc[0]
    folds = [fold for fold in board.folds if fold.record.key == tuple(first[VIEW_KEY[:3]])]
    photograph = mask = None
    problems: dict[str, str] = {}
    for frozen in (fold.frozen for fold in folds):
        wanted = tuple(test for test in frozen.tests if test.query == first["query"])
        try:
            truth = replace(frozen, tests=wanted).truth()[first["query"]]
            photograph, mask = truth.pixels(), truth.mask()
            problems.clear()
            break
        except UserError:
            problems["photographs"] = (
                f"Photographs are left out: the scene {first['scene']} has moved or changed since "
                "it was scored. The scores are not affected."
            )
    jobs = {job.key: (fold, job) for fold in folds for job in fold.record.jobs}
    renders = {}
    for _, row in rows.iterrows():
        fold, job = jobs[row["baseline"], row["variant"], row["seed"]]
        try:
            pixels = fold.render(job, row["query"])
            renders[Method(job.baseline, job.variant)] = Render(pixels, row)
        except UserError:
            problems["renders"] = (
                f"Renders are left out: those of {job.label} are missing or have changed since "
                "they were scored. The scores are not affected."
            )
    return View(first, photograph, mask, renders, problems)
