"""Reads run folders. Everything that shows or compares results starts here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mappearance.errors import UserError
from mappearance.protocol.freeze import FrozenSplit, read_frozen
from mappearance.runs.merge import merge_records
from mappearance.runs.record import (
    FoldRecord,
    Job,
    JobKey,
    Scores,
    read_folds,
    read_record,
    read_scores,
)
from mappearance.runs.renders import read_render
from mappearance.scoring.compare import compare
from mappearance.scoring.summary import summarise

TABLES = ("per_image", "summary", "comparisons", "jobs")
FOLD_KEY = ["scene", "protocol", "fold"]
JOB_KEY = ["baseline", "variant", "seed"]
JOB_FACTS = [
    *("status", "error", "isolation", "device", "train_seconds", "render_seconds"),
    *("peak_memory_bytes", "peak_gpu_memory_bytes"),
]


@dataclass(frozen=True, eq=False)
class Fold:
    """The folder of one scene and fold."""

    folder: Path
    record: FoldRecord

    @cached_property
    def frozen(self) -> FrozenSplit:
        return read_frozen(self.folder)

    @property
    def split(self) -> pd.DataFrame:
        return self.frozen.table

    @cached_property
    def scores(self) -> dict[JobKey, Scores]:
        scored = {job.key: job for job in self.record.jobs if job.status == "scored"}
        return {key: read_scores(self.folder, scored[key]) for key in sorted(scored)}

    def job(self, baseline: str, variant: str, seed: int) -> Job:
        return {job.key: job for job in self.record.jobs}[baseline, variant, seed]

    def render(self, job: Job, query: str) -> np.ndarray:
        """Height × width × 3, uint8: the very pixels that were scored."""
        return read_render(self.folder / job.folder, query, self.scores[job.key].renders[query])

    @cached_property
    def per_image(self) -> pd.DataFrame:
        metrics = list(self.record.metrics)
        rows = [
            (*self.record.key, *key, query, *(values.get(name, np.nan) for name in metrics))
            for key, scores in self.scores.items()
            for query, values in scores.metrics.items()
        ]
        types: dict[str, type] = dict.fromkeys([*FOLD_KEY, *JOB_KEY, "query"], str)
        types |= {"seed": int} | dict.fromkeys(metrics, float)
        table = pd.DataFrame(rows, columns=list(types)).astype(types)
        views = self.split.drop(columns=["reason", "x", "y", "z"])
        table = table.merge(views, on="query").sort_values([*JOB_KEY, "image"], ignore_index=True)
        return _in_order(table, self.record.axes, metrics)


@dataclass(frozen=True, eq=False)
class Results:
    """The scores of one or more runs, as pandas tables."""

    folder: Path
    """The first of the folders that were read."""
    folds: list[Fold]
    skipped: dict[str, str] = field(default_factory=dict)
    """Scenes and folds that could not be run, with the reason."""

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for fold in self.folds for name in fold.record.metrics))

    @property
    def axes(self) -> list[str]:
        return list(dict.fromkeys(axis for fold in self.folds for axis in fold.record.axes))

    @property
    def unfinished(self) -> list[tuple[Fold, Job]]:
        """Jobs that failed or are still to run. They have no rows in the tables."""
        jobs = [(fold, job) for fold in self.folds for job in fold.record.jobs]
        return [(fold, job) for fold, job in jobs if job.status != "scored"]

    @cached_property
    def per_image(self) -> pd.DataFrame:
        """per_image.csv: a row for each job and test view."""
        table = pd.concat([fold.per_image for fold in self.folds], ignore_index=True)
        table = table.fillna(dict.fromkeys(self.axes, "unknown"))
        return _in_order(table, self.axes, self.metrics)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """summary.csv: means and intervals for each condition."""
        return summarise(self.per_image, self.axes, self.jobs)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """comparisons.csv: paired differences between methods."""
        return compare(self.per_image, self.jobs)

    @cached_property
    def jobs(self) -> pd.DataFrame:
        """jobs.csv: each job's state, isolation, time and memory."""
        rows = [
            (*fold.record.key, *job.key, *(getattr(job, fact) for fact in JOB_FACTS))
            for fold in self.folds
            for job in fold.record.jobs
        ]
        return pd.DataFrame(rows, columns=[*FOLD_KEY, *JOB_KEY, *JOB_FACTS])

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: see .summary, .per_image, .comparisons and .jobs>"


def _in_order(table: pd.DataFrame, axes: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    leading = [*FOLD_KEY, *JOB_KEY, "image", "role", "novelty", "session", *axes, *metrics]
    return table[list(dict.fromkeys([*leading, *table.columns]))]


def read_results(*folders: str | Path) -> Results:
    """Read what `eval`, `score` and `sweep` wrote. Results that are not comparable are refused."""
    records: dict[Path, FoldRecord] = {}
    skipped: dict[str, str] = {}
    paths = [Path(folder).expanduser() for folder in folders]
    for folder in paths:
        top = read_record(folder)
        if isinstance(top, FoldRecord):
            records[folder] = top
        else:
            skipped |= top.skipped
            records |= {folder / place: fold for place, fold in read_folds(folder, top).items()}
    if not records:
        reasons = "".join(f"\n  {what}: {why}" for what, why in skipped.items())
        raise UserError(f"No results in {', '.join(map(str, folders))}.{reasons}")
    folds = [Fold(folder, record) for folder, record in merge_records(records).items()]
    return Results(paths[0], folds, skipped)
