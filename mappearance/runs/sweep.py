"""`mappear sweep`: the steps of `evaluate`, for many jobs and on many workers."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mappearance.errors import UserError
from mappearance.methods.registry import MethodSpec, load_preset
from mappearance.progress import note
from mappearance.protocol.definition import resolve_protocol
from mappearance.runs.folder import Run, open_run
from mappearance.runs.jobs import Rendered, Task, new_job, score_jobs, train_job
from mappearance.runs.launch import Killed, parse_seeds
from mappearance.runs.ownership import check_out
from mappearance.runs.plan import Plan, make_plan
from mappearance.runs.results import FOLD_KEY, JOB_KEY, Results
from mappearance.runs.sweep_config import read_sweep
from mappearance.runs.workers import Workers, local_workers, ray_workers
from mappearance.scene.load import ReadOptions
from mappearance.scene.prepare import Sizing
from mappearance.scoring.metrics import check_weights, parse_metrics

MAX_JOBS = 100_000


def sweep(
    config: str | Path,
    *,
    out: str | Path,
    data: str | Path | Sequence[str | Path] = (),
    device: str = "auto",
    threads: int | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> Results | pd.DataFrame:
    """Run the jobs that `out` lacks. Those that fail are in `Results.unfinished`.

    `data` replaces the file's scenes. `dry_run` writes nothing, and returns the jobs as a table.
    """
    asked = read_sweep(config)
    scenes = [data] if isinstance(data, str | Path) else data or asked.scenes
    if not scenes:
        raise UserError(f"The sweep {config} names no scenes. Give their folder with --data.")
    specs, seeds, metrics = asked.specs(), parse_seeds(asked.seeds), parse_metrics(asked.metrics)
    sizing = Sizing(load_preset(asked.preset).max_side, asked.downscale)
    options = ReadOptions(layout=asked.layout, name_time=asked.name_time, timezone=asked.timezone)
    protocols = [resolve_protocol(holdout) for holdout in dict.fromkeys(asked.holdouts)]
    if len({protocol.name.casefold() for protocol in protocols}) < len(protocols):
        raise UserError(f"Two hold-outs of {config} have the same name. Rename or remove one.")
    plan = make_plan(scenes, protocols, options, validation=asked.validation, nested=True)
    if (jobs := len(plan.folds) * len(specs) * len(seeds)) > MAX_JOBS:
        raise UserError(f"{config} has {jobs:,} jobs, over the limit of {MAX_JOBS:,}. Divide it.")
    if dry_run:
        return _list_jobs(Path(out).expanduser().resolve(), plan, specs, seeds, metrics)
    check_weights(metrics)

    if ray:
        hired = ray_workers(ray, device, jobs, threads)
    else:
        hired = local_workers(device, specs, jobs, threads)
    with hired as workers, open_run(out, plan.scenes, plan.places) as run:
        _Schedule(run, run.start(plan, specs, seeds, sizing, metrics), workers).work()
        return run.finish()


def _list_jobs(
    out: Path, plan: Plan, specs: Sequence[MethodSpec], seeds: Sequence[int], metrics: Sequence[str]
) -> pd.DataFrame:
    check_out(out, plan.scenes, plan.places)
    run, jobs = Run(out, out), [new_job(spec, seed) for seed in seeds for spec in specs]
    run.check_metrics(metrics)
    run.check_jobs(jobs)
    for what, why in plan.skipped.items():
        note(f"Skipped {what}: {why}")
    rows = []
    for fold in plan.folds:
        folder = run.folder_of(fold.key, fold.place)
        for job in jobs:
            recorded = run.recorded(folder, job)
            status = "failed" if recorded and recorded.status == "failed" else "pending"
            rows.append((*fold.key, *job.key, "scored" if run.is_scored(folder, job) else status))
    return pd.DataFrame(rows, columns=[*FOLD_KEY, *JOB_KEY, "status"])


class _Schedule:
    """Trains in order, and scores each fold as soon as all its jobs have rendered."""

    def __init__(self, run: Run, tasks: Sequence[Task], workers: Workers) -> None:
        self.run, self.workers = run, workers
        self.waiting = list(tasks)
        self.to_render = Counter(task.folder for task in tasks)
        self.rendered: dict[Path, list[Rendered]] = {folder: [] for folder in self.to_render}
        self.training: dict[Future[Any], Task] = {}
        self.scoring: dict[Future[Any], Path] = {}
        self.killed_once: list[Task] = []

    def work(self) -> None:
        while self.waiting or self.training or self.scoring:
            while len(self.training) + len(self.scoring) < self.workers.capacity():
                if not self._start_training():
                    break
            running = [*self.training, *self.scoring]
            # The time-out lets nodes that have just joined a cluster be given work.
            for future in wait(running, timeout=10, return_when=FIRST_COMPLETED).done:
                (self._end_training if future in self.training else self._end_scoring)(future)

    def _start_training(self) -> bool:
        """A task waits while its training is under way for another, and then borrows it."""
        busy = {task.training for task in self.training.values()}
        index = next((i for i, task in enumerate(self.waiting) if task.training not in busy), None)
        if index is not None:
            task = self.waiting.pop(index)
            self.run.announce(task)
            step = partial(train_job, task, self.run.donor(task))
            self.training[self.workers.submit(step)] = task
        return index is not None

    def _end_training(self, future: Future[Any]) -> None:
        task = self.training.pop(future)
        folder, error = task.folder, future.exception()
        if isinstance(error, Killed) and task not in self.killed_once:
            self.killed_once.append(task)
            self.waiting.insert(0, task)
            return
        if error:
            self.run.fail(folder, task.job, error)
        else:
            self.rendered[folder].append(future.result())
            self.run.update(folder, future.result().job)
        self.to_render[folder] -= 1
        if self.rendered[folder] and not self.to_render[folder]:
            step = partial(score_jobs, self.run.fold(folder), self.rendered[folder])
            self.scoring[self.workers.submit(step)] = folder

    def _end_scoring(self, future: Future[Any]) -> None:
        folder = self.scoring.pop(future)
        rendered = self.rendered.pop(folder)
        if error := future.exception():
            for item in rendered:
                self.run.fail(folder, item.job, error)
        else:
            self.run.update(folder, *future.result())
