"""A run folder while a command works in it. Only that command's own process changes run.json."""

import importlib.metadata
import platform
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mappearance import __version__
from mappearance.errors import UserError
from mappearance.methods.registry import MethodSpec
from mappearance.progress import note, warn
from mappearance.protocol.freeze import FrozenSplit
from mappearance.runs.jobs import Task, new_job
from mappearance.runs.launch import CHECKPOINT
from mappearance.runs.merge import check_comparable
from mappearance.runs.ownership import check_out, locked, top_of
from mappearance.runs.plan import Plan, protocol_name
from mappearance.runs.publish import PAGE, publish
from mappearance.runs.record import (
    RUN_JSON,
    FoldKey,
    FoldRecord,
    IndexRecord,
    Job,
    read_folds,
    read_record,
    scores_path,
    write_record,
)
from mappearance.runs.results import Fold, Results, read_results
from mappearance.scene.prepare import Sizing
from mappearance.scoring.metrics import fingerprints

SCORING_PACKAGES = ("numpy", "torch", "torchmetrics", "lpips", "pycolmap")


@contextmanager
def open_run(out: str | Path, scenes: Iterable[Path], places: Iterable[str]) -> Iterator["Run"]:
    out = Path(out).expanduser()
    check_out(out, scenes, places)
    with locked(top := top_of(out)):
        yield Run(top, out.resolve())


class Run:
    def __init__(self, top: Path, out: Path) -> None:
        """`out` is `top`, or one of its folds. Nothing is written yet."""
        self.top, self.out = top, out
        self.index: IndexRecord | None = None
        self.records: dict[Path, FoldRecord] = {}
        if (top / RUN_JSON).exists():
            record = read_record(top)
            if isinstance(record, FoldRecord):
                self.records = {top: record}
            else:
                self.index = record
                self.records = {top / at: fold for at, fold in read_folds(top, record).items()}

    def fold(self, folder: Path) -> Fold:
        """As it stands, with only the jobs whose scores are there."""
        jobs = [job for job in self.records[folder].jobs if self.is_scored(folder, job)]
        return Fold(folder, self.records[folder].model_copy(update={"jobs": jobs}))

    def recorded(self, folder: Path, job: Job) -> Job | None:
        jobs = self.records[folder].jobs if folder in self.records else []
        return next((other for other in jobs if other.key == job.key), None)

    def is_scored(self, folder: Path, job: Job) -> bool:
        """Deleting a job's folder or its scores asks for it to be done again."""
        recorded = self.recorded(folder, job)
        return (
            recorded is not None
            and recorded.status == "scored"
            and (folder / recorded.folder).is_dir()
            and scores_path(folder, recorded).is_file()
        )

    def folder_of(self, key: FoldKey, place: str) -> Path:
        """Where the run has this fold, or else where it will."""
        for folder, record in self.records.items():
            if record.key == key and folder.is_relative_to(self.out):
                return folder
        folder = self.out / place
        is_index = self.index is not None and folder == self.top
        if is_index or self.out in self.records or folder in self.records:
            raise self._other_work(key)
        return folder

    def check_only(self, plan: Plan) -> None:
        """A sweep may grow by scenes and protocols, but an evaluation is of one protocol."""
        planned = {fold.key[:2] for fold in plan.folds}
        held = [record for at, record in self.records.items() if at.is_relative_to(self.out)]
        if any(record.key[:2] not in planned for record in held):
            raise self._other_work(plan.folds[0].key)

    def _other_work(self, key: FoldKey) -> UserError:
        held = {f"{record.protocol} on {record.scene}" for record in self.records.values()}
        return UserError(
            f"{self.out} holds results of {min(held, default='other folds')}, and this is "
            f"{key[1]} on {key[0]}. Give another --out; `mappear report` can join the two."
        )

    def check_metrics(self, metrics: Sequence[str]) -> None:
        for record in self.records.values():
            if record.metrics != fingerprints(metrics):
                same_names = list(record.metrics) == list(metrics)
                raise UserError(
                    f"{self.out} was scored by another version of the metrics. Give another --out."
                    if same_names
                    else f"{self.out} was scored with --metrics {','.join(record.metrics)}, not "
                    f"{','.join(metrics)}. Use the same, or give another --out."
                )

    def check_jobs(self, jobs: Iterable[Job]) -> None:
        """One name means one method in the whole run. Only work that failed may be replaced."""
        wanted = {job.method: job for job in jobs}
        names: dict[str, str] = {}
        held = [(at, job) for at, record in self.records.items() for job in record.jobs]
        for job in (*wanted.values(), *(job for _, job in held)):
            if (twin := names.setdefault(job.folder.casefold(), job.method)) != job.method:
                raise UserError(f"{twin} and {job.method} differ only in case. Rename one of them.")
        for folder, old in held:
            changes = old.changes_in(wanted[old.method]) if old.method in wanted else []
            if changes and old.status != "failed" and (folder / old.folder).exists():
                raise UserError(
                    f"{self.out} holds {old.method} with other settings: {'; '.join(changes)}. "
                    f"Give another --out, or delete {(folder / old.folder).parent}."
                )

    def start(
        self,
        plan: Plan,
        specs: Sequence[MethodSpec],
        seeds: Sequence[int],
        sizing: Sizing,
        metrics: Sequence[str],
    ) -> list[Task]:
        """Freeze every fold, and return the jobs that are still to be scored."""
        jobs = [(new_job(spec, seed), spec) for seed in seeds for spec in specs]
        self.check_metrics(metrics)
        self.check_jobs(job for job, _ in jobs)
        folders = self._freeze(plan, sizing, metrics)
        self.forget_stale([job for job, _ in jobs])
        tasks = []
        for folder in folders:
            todo = [(job, spec) for job, spec in jobs if not self.is_scored(folder, job)]
            self.update(folder, *(job for job, _ in todo if not self._is_rendered(folder, job)))
            _remove_partial_files(folder / job.folder for job, _ in todo)
            bundle = self.records[folder].fingerprints["bundle"]
            tasks += [Task(folder, job, spec, bundle, self.top) for job, spec in todo]
        for fault in plan.folds[0].scene.faults if tasks and len(plan.scenes) == 1 else ():
            warn(fault)  # now, while stopping costs nothing
        note(f"{len(tasks)} of {len(folders) * len(jobs)} jobs to run in {self.out}")
        return tasks

    def _freeze(self, plan: Plan, sizing: Sizing, metrics: Sequence[str]) -> list[Path]:
        folders = {fold: self.folder_of(fold.key, fold.place) for fold in plan.folds}
        for fold, folder in list(folders.items()):
            self.list_fold(folder)
            if frozen := plan.freeze(fold, sizing, folder):
                self.add_fold(frozen, metrics)
            else:
                del folders[fold]
        if self.index and self.out == self.top:
            self.index.skipped = plan.skipped
            self._write(self.top, self.index)
        return list(folders.values())

    def list_fold(self, folder: Path) -> None:
        """Before the fold is written, so that whatever a kill leaves is known to be ours."""
        if folder != self.top:
            self.index = self.index or IndexRecord()
            place = folder.relative_to(self.top).as_posix()
            self.index.folds = list(dict.fromkeys([*self.index.folds, place]))
            self._write(self.top, self.index)

    def add_fold(self, frozen: FrozenSplit, metrics: Sequence[str]) -> None:
        folder, record = frozen.folder, describe(frozen, metrics)
        # The folds held agree with each other, so one of each degree of kinship speaks for all.
        kin = {
            (held.scene == record.scene, held.key == record.key): (at, held)
            for at, held in self.records.items()
            if held.protocol == record.protocol
        }
        check_comparable(dict([*kin.values(), (folder / "split.json", record)]))
        if folder in self.records:
            self.records[folder].fingerprints = record.fingerprints  # the bundle may be new
            self.records[folder].scene_labels = record.scene_labels
        self._write(folder, self.records.setdefault(folder, record))
        _remove_partial_files([self.top, folder])

    def _is_rendered(self, folder: Path, job: Job) -> bool:
        recorded = self.recorded(folder, job)
        return recorded is not None and recorded.status == "pending" and bool(recorded.renders)

    def forget_stale(self, jobs: Sequence[Job]) -> None:
        """Drop what `check_jobs` let these jobs replace, and jobs that have nothing to show."""
        wanted = {job.method: job for job in jobs}
        for folder, record in self.records.items():
            for old in list(record.jobs):
                replaced = old.method in wanted and old.changes_in(wanted[old.method])
                if replaced and (folder / old.folder).exists():
                    shutil.rmtree(folder / old.folder)
                work = scores_path(folder, old) if old.status == "scored" else folder / old.folder
                if replaced or not work.exists():
                    record.jobs.remove(old)
            self._write(folder, record)

    def donor(self, task: Task) -> tuple[Path, Job] | None:
        """A finished checkpoint that this task can render from, and the job that trained it."""
        for folder, record in self.records.items():
            for job in record.jobs if record.fingerprints["bundle"] == task.bundle else ():
                path = folder / job.folder / CHECKPOINT
                is_other = (folder, job.key) != (task.folder, task.job.key)
                is_alike = (task.bundle, job.training_key, job.seed) == task.training
                if is_alike and is_other and job.renders and path.is_file():
                    return path, job
        return None

    def update(self, folder: Path, *jobs: Job) -> None:
        record = self.records[folder]
        record.jobs = list({job.key: job for job in (*record.jobs, *jobs)}.values())
        self._write(folder, record)

    def fail(self, folder: Path, job: Job, error: BaseException) -> None:
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        warn(f"{job.label} failed on {self.records[folder].label}: {cause}")
        self.update(folder, job.model_copy(update={"status": "failed", "error": cause}))

    def announce(self, task: Task) -> None:
        note(f"Running {task.job.label} on {self.records[task.folder].label}")

    def finish(self) -> Results:
        """Write the tables and pages that are out of date."""
        for folder in dict.fromkeys([*self.records, self.top]):
            if folder != self.out:
                publish(folder)
        results = read_results(self.out)
        publish(self.out, results)
        return results

    def _write(self, folder: Path, record: FoldRecord | IndexRecord) -> None:
        if not (folder / RUN_JSON).exists() or read_record(folder) != record:
            for stale in (self.top / PAGE, folder / PAGE):
                stale.unlink(missing_ok=True)
            write_record(folder / RUN_JSON, record)


def describe(frozen: FrozenSplit, metrics: Sequence[str]) -> FoldRecord:
    versions = {"mappear": __version__, "python": platform.python_version()}
    return FoldRecord(
        scene=frozen.scene_name,
        synthetic=frozen.synthetic,
        scene_labels=frozen.scene_labels,
        protocol=protocol_name(frozen.protocol),
        fold=frozen.fold,
        fields=list(frozen.fields),
        axes=list(frozen.axes),
        faults=list(frozen.faults),
        fingerprints={"protocol": frozen.protocol.fingerprint, **frozen.fingerprints},
        metrics=fingerprints(metrics),
        settings={
            "protocol": frozen.protocol.model_dump(mode="json", exclude_defaults=True),
            "protocol_version": frozen.protocol.version,
            "max_side": frozen.sizing.max_side,
            "downscale": frozen.sizing.downscale,
        },
        versions=versions | {name: importlib.metadata.version(name) for name in SCORING_PACKAGES},
    )


def _remove_partial_files(folders: Iterable[Path]) -> None:
    for path in {path for folder in folders for path in folder.glob(".partial-*")}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
