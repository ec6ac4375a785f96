"""The two steps of a job, training and scoring. Either may run on another machine."""

import filecmp
import functools
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mappearance.files import atomic, digest
from mappearance.kernels.devices import choose_device
from mappearance.methods.registry import MethodSpec
from mappearance.progress import track
from mappearance.runs.launch import CHECKPOINT, code_fingerprint, run_method
from mappearance.runs.method_result import MethodResult
from mappearance.runs.record import Job, Scores, job_folder, scores_path, write_record
from mappearance.runs.renders import read_render
from mappearance.runs.request import build_kernels_for
from mappearance.runs.results import Fold
from mappearance.scoring.metrics import Scorer

_building_scorer = threading.Lock()


@dataclass(frozen=True)
class Slot:
    """The share of a machine that one step may use."""

    device: str
    threads: int | None = None
    gpu: int | None = None
    """An index among the GPUs that this process sees."""
    gpu_id: str | None = None
    """The same GPU, as a value for CUDA_VISIBLE_DEVICES."""


@dataclass(frozen=True)
class Task:
    """A job that is still to be scored."""

    folder: Path
    """Its fold's."""
    job: Job
    spec: MethodSpec
    bundle: str
    top: Path
    """The whole run's folder, which the method must not read."""

    @property
    def training(self) -> tuple[str, str, int]:
        """Equal for tasks that one training can serve."""
        return self.bundle, self.job.training_key, self.job.seed


@dataclass(frozen=True)
class Rendered:
    """A job whose renders are in its folder, with the hash of each."""

    folder: Path
    job: Job
    hashes: dict[str, str]


def ready_device(requested: str, specs: Sequence[MethodSpec]) -> str:
    device = choose_device(requested)
    for spec in specs if device == "cuda" else ():
        build_kernels_for(spec)
    return device


def new_job(spec: MethodSpec, seed: int) -> Job:
    return Job(
        baseline=spec.name,
        variant=spec.variant,
        seed=seed,
        folder=job_folder(spec.name, spec.variant, seed),
        fingerprint=spec.fingerprint,
        code=code_fingerprint(spec),
        training_key=spec.training_key,
        settings=spec.settings,
        pretraining=list(spec.pretraining),
    )


def with_result(job: Job, result: MethodResult) -> Job:
    facts = result.model_dump(
        include={
            *("fingerprint", "code", "training_key", "settings", "pretraining", "isolation"),
            *("train_seconds", "render_seconds", "peak_memory_bytes", "peak_gpu_memory_bytes"),
            *("notes", "versions"),
        }
    )
    facts |= {"device": result.gpu_name or result.device, "renders": digest(result.renders)}
    return job.model_copy(update=facts)


def train_job(task: Task, donor: tuple[Path, Job] | None, slot: Slot) -> Rendered:
    """Train and render in a process of its own. `donor` is a checkpoint of the same training."""
    out = task.folder / task.job.folder
    if donor and not (out / CHECKPOINT).exists():
        with atomic(out / CHECKPOINT) as scratch:
            shutil.copyfile(donor[0], scratch)
    result = run_method(
        task.spec,
        task.folder / "bundle",
        out,
        seed=task.job.seed,
        device=slot.device,
        forbidden=[task.top],
        threads=slot.threads,
        gpu=slot.gpu_id,
    )
    job = with_result(task.job, result)
    if donor and filecmp.cmp(donor[0], out / CHECKPOINT, shallow=False):
        job = _with_training_of(donor[1], job)
    return Rendered(task.folder, job, result.renders or {})


def _with_training_of(donor: Job, job: Job) -> Job:
    """Loading a checkpoint is quick, but a table must show what the training cost."""
    shared = {"train_seconds", "device", "peak_memory_bytes", "peak_gpu_memory_bytes"}
    shared |= set() if donor.isolation == "sandboxed" else {"isolation"}
    return job.model_copy(update=donor.model_dump(include=shared))


@functools.cache
def _scorer(metrics: tuple[str, ...], device: str) -> Scorer:
    return Scorer(metrics, device)


@contextmanager
def _torch_threads(count: int | None) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def score_jobs(fold: Fold, rendered: Sequence[Rendered], slot: Slot) -> list[Job]:
    """Score view by view, so that a photograph's features and equal renders are computed once."""
    device = slot.device if slot.gpu is None else f"cuda:{slot.gpu}"
    known = {
        (query, sha): scores.metrics[query]
        for scores in fold.scores.values()
        for query, sha in scores.renders.items()
    }
    truth = fold.frozen.truth()
    for query, photo in track(truth.items(), "Scoring"):
        renders = {
            item.hashes[query]: read_render(
                fold.folder / item.job.folder, query, item.hashes[query]
            )
            for item in rendered
        }
        if new := [sha for sha in renders if (query, sha) not in known]:
            with _building_scorer:
                scorer = _scorer(tuple(fold.record.metrics), device)
            with _torch_threads(slot.threads):
                rows = scorer.score(photo.pixels(), photo.mask(), [renders[sha] for sha in new])
            known |= {(query, sha): row for sha, row in zip(new, rows, strict=True)}
    for item in rendered:
        metrics = {query: known[query, sha] for query, sha in item.hashes.items()}
        scores = Scores(renders=item.hashes, metrics=metrics)
        write_record(scores_path(fold.folder, item.job), scores)
    return [item.job.model_copy(update={"status": "scored"}) for item in rendered]
