"""A board is one set of comparable results: a fold, a scene's folds pooled, or all scenes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from mappearance.conditions.labels import UNKNOWN, VALUES
from mappearance.protocol.roles import NOVELTIES
from mappearance.scoring.compare import BETTER, drops
from mappearance.scoring.metrics import METRICS
from mappearance.scoring.pooling import ALL_SCENES, POOLED
from mappearance.scoring.summary import OVERALL, summarise

if TYPE_CHECKING:
    from mappearance.runs.record import Job
    from mappearance.runs.results import Fold, Results

FLOOR = "copy-nearest"
SCENE_LABEL = "scene label: "
MAX_LABEL_VALUES = 12  # with more, a label is an identifier or a measurement
ROLES = {"heldout": "held-out", "control": "control"}
SPLIT_ROLES = {"train": "training", **ROLES, "unused": "unused"}
ISOLATIONS = ("declared", "process", "sandboxed")  # weakest first

Estimate = Any
"""A row of the summary, the comparisons or the drops, as a named tuple."""


class Method(NamedTuple):
    baseline: str
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.baseline} ({self.variant})" if self.variant else self.baseline


@dataclass(eq=False)
class Board:
    scene: str
    protocol: str
    fold: str
    headline: bool = False
    """Whether it is the widest board of its protocol."""
    folds: list["Fold"] = field(default_factory=list)
    parts: list["Board"] = field(default_factory=list)
    """The scenes under all scenes, or the folds under a scene's pooled board."""
    means: dict[tuple[Method, str, str, str, str], Estimate] = field(default_factory=dict)
    """By method, role, axis, value and metric."""
    differences: dict[tuple[Method, Method, str, str], Estimate] = field(default_factory=dict)
    """By method, rival, role and metric."""
    drops: dict[tuple[Method, str], Estimate] = field(default_factory=dict)

    @cached_property
    def scene_title(self) -> str:
        scenes = {fold.record.scene: fold.record.synthetic for fold in self.folds}
        synthetic = sum(scenes.values())
        if self.scene != ALL_SCENES:
            return f"{self.scene} (synthetic)" if synthetic else self.scene
        return f"{len(scenes)} scenes" + (f" ({synthetic} synthetic)" if synthetic else "")

    @property
    def title(self) -> str:
        folds = len({fold.record.fold for fold in self.folds})
        fold = f"{folds} folds pooled" if self.fold == POOLED and folds > 1 else self.fold
        of_several = not self.headline or any(part.record.has_siblings for part in self.folds)
        named = fold not in ("", self.protocol) and (self.fold == POOLED or of_several)
        return f"{self.protocol}{f', {fold},' if named else ''} on {self.scene_title}"

    @cached_property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for fold in self.folds for name in fold.record.fields))

    @cached_property
    def axes(self) -> list[str]:
        return list(dict.fromkeys(name for fold in self.folds for name in fold.record.axes))

    @cached_property
    def metrics(self) -> list[str]:
        scored = {key[4] for key in self.means}
        return [name for name in METRICS if name in scored]

    @cached_property
    def roles(self) -> list[str]:
        """The first one gives the headline score."""
        scored = {key[1] for key in self.means}
        return [role for role in ROLES if role in scored]

    @cached_property
    def jobs(self) -> dict[Method, list["Job"]]:
        jobs = defaultdict(list)
        for fold in self.folds:
            for job in fold.record.jobs:
                jobs[Method(job.baseline, job.variant)].append(job)
        return dict(jobs)

    @cached_property
    def methods(self) -> list[Method]:
        """Best first by the first metric, then those without a mean."""
        ranked = self.ranked(self.metrics[0])
        return ranked + sorted(self.jobs.keys() - set(ranked))

    @property
    def has_lone_seed(self) -> bool:
        trained = [method for method in self.ranked(self.metrics[0]) if method != Method(FLOOR)]
        return any(len({job.seed for job in self.jobs[method]}) == 1 for method in trained)

    @cached_property
    def per_image(self) -> pd.DataFrame:
        return pd.concat([fold.per_image for fold in self.folds], ignore_index=True)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """`per_image` as plain arrays, which hundreds of small charts read much faster."""
        return {name: column.to_numpy() for name, column in self.per_image.items()}

    @cached_property
    def tasks(self) -> dict[tuple[str, str, str], "Fold"]:
        return {fold.record.key: fold for fold in self.folds}

    @cached_property
    def splits(self) -> list["Fold"]:
        """Its folds, each once: merged runs can hold the same fold with different methods."""
        return list(self.tasks.values())

    @cached_property
    def scene_labels(self) -> list[str]:
        """The axes of `means` that are labels of whole scenes."""
        return sorted({key[2] for key in self.means if key[2].startswith(SCENE_LABEL)})

    def mean(
        self, method: Method, role: str, metric: str, axis: str = OVERALL, value: str = OVERALL
    ) -> Estimate | None:
        return self.means.get((method, role, axis, value, metric))

    def values(self, axis: str, role: str | None = None) -> list[str]:
        return in_natural_order(
            {key[3] for key in self.means if key[2] == axis and role in (None, key[1])}
        )

    def ranked(self, metric: str) -> list[Method]:
        means = {method: self.mean(method, self.roles[0], metric) for method in sorted(self.jobs)}
        scores = {method: row.mean for method, row in means.items() if row and row.complete}
        return sorted(scores, key=lambda method: -METRICS[metric].sign * scores[method])

    def difference(self, method: Method, rival: Method | None, metric: str) -> Estimate | None:
        return self.differences.get((method, rival, self.roles[0], metric)) if rival else None

    def rivals_level_with_best(self, metric: str) -> list[Method]:
        """Those that the best method is not clearly ahead of. With none, it is the winner."""
        best, *others = self.ranked(metric)
        leads = {other: self.difference(best, other, metric) for other in others}
        return [other for other, lead in leads.items() if not lead or lead.verdict != BETTER]

    def isolation(self, method: Method) -> str:
        """The weakest that held in any of its jobs."""
        held = [job.isolation for job in self.jobs[method] if job.status == "scored"]
        return min(held, key=ISOLATIONS.index, default="")

    def isolated(self, level: str) -> list[Method]:
        return [method for method in self.methods if self.isolation(method) == level]

    def floor(self, method: Method) -> Method | None:
        return Method(FLOOR)

    def ablated(self, method: Method) -> Method | None:
        """What a method is measured against in the ablation: itself without its addition."""
        plain, bare = Method(method.baseline), Method(f"{method.baseline.partition('-')[0]}-none")
        return next((m for m in (plain, bare) if m != method and m in self.jobs), None)


RivalOf = Callable[[Method], Method | None]

_ORDER = [*VALUES["season"], *VALUES["time_of_day"], *VALUES["elevation"], *NOVELTIES[::-1]]


def in_natural_order(values: set[str]) -> list[str]:
    known = [value for value in _ORDER if value in values]
    return known + sorted(values - set(known), key=lambda value: (value == UNKNOWN, value))


def _by_scene_label(results: "Results") -> Iterable[Estimate]:
    by_scene = {fold.record.scene: fold.record.scene_labels for fold in results.folds}
    labels = pd.DataFrame.from_dict(by_scene, orient="index").add_prefix(SCENE_LABEL)
    labels = labels.loc[:, labels.nunique().between(2, MAX_LABEL_VALUES)]
    if labels.empty:
        return []
    per_image = results.per_image.drop(columns="novelty").join(labels, on="scene")
    rows = summarise(per_image, list(labels), results.jobs)
    return rows[(rows["scene"] == ALL_SCENES) & (rows["axis"] != OVERALL)].itertuples(index=False)


def make_boards(results: "Results") -> list[Board]:
    """Each protocol's headline board, followed by its parts and by theirs."""
    boards: dict[tuple[str, str, str], Board] = {}
    for row in chain(results.summary.itertuples(index=False), _by_scene_label(results)):
        task = (row.scene, row.protocol, row.fold)
        if task not in boards:
            boards[task] = Board(*task)
        method = Method(row.baseline, row.variant)
        boards[task].means[method, row.role, row.axis, row.value, row.metric] = row
    for row in results.comparisons.itertuples(index=False):
        pair = Method(row.baseline, row.variant), Method(row.against, row.against_variant)
        boards[row.scene, row.protocol, row.fold].differences[*pair, row.role, row.metric] = row
    for row in drops(results.summary).itertuples(index=False):
        method = Method(row.baseline, row.variant)
        boards[row.scene, row.protocol, row.fold].drops[method, row.metric] = row

    for fold in results.folds:
        scene, protocol, name = fold.record.key
        for task in {(s, protocol, f) for s in (scene, ALL_SCENES) for f in (name, POOLED)}:
            if task in boards:
                boards[task].folds.append(fold)

    parents = {}
    for board in boards.values():
        wider = [(board.scene, board.protocol, POOLED), (ALL_SCENES, board.protocol, board.fold)]
        parents[board] = next((boards[t] for t in wider if boards.get(t, board) is not board), None)
    for board, parent in parents.items():
        board.headline = parent is None
        # A fold over all scenes stays in summary.csv; here all scenes divide into scenes.
        if parent and board.scene != ALL_SCENES:
            parent.parts.append(board)

    def family(board: Board) -> list[Board]:
        return [board, *(member for part in board.parts for member in family(part))]

    headlines = sorted((b for b in boards.values() if b.headline), key=lambda b: b.protocol)
    return [member for board in headlines for member in family(board)]
