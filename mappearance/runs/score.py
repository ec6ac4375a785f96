"""`mappear score`: scores renders that were made elsewhere against a frozen split."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mappearance.errors import UserError
from mappearance.files import atomic, digest
from mappearance.kernels.devices import choose_device
from mappearance.protocol.frozen import FrozenSplit, read_frozen, read_record
from mappearance.runs.folder import Run, describe, open_run
from mappearance.runs.jobs import Rendered, Slot, score_jobs, with_result
from mappearance.runs.launch import CHECKPOINT, parse_seeds
from mappearance.runs.method_result import METHOD_JSON
from mappearance.runs.record import Job, job_folder
from mappearance.runs.results import Results
from mappearance.runs.submission import Submission, collect, find_submissions, render_ply
from mappearance.scoring.metrics import DEFAULT_METRICS, check_weights, parse_metrics


def score(
    renders: str | Path,
    *,
    split: str | Path,
    out: str | Path,
    name: str | None = None,
    seed: int | None = None,
    metrics: str | Sequence[str] | None = None,
    pretraining: str | Sequence[str] = (),
    background: str | Sequence[float] = (0, 0, 0),
    device: str = "auto",
) -> Results:
    """Score a folder of renders, a 3DGS PLY, or what `mappear train` wrote.

    `out` may be an existing run of the same split, whose metrics are then the default.
    """
    source, out = Path(renders).expanduser().resolve(), Path(out).expanduser()
    frozen, slot = read_frozen(Path(split).expanduser().resolve()), Slot(choose_device(device))
    cameras = {query: photograph.camera for query, photograph in frozen.truth().items()}
    is_own_folder = not frozen.protocol.several_folds or (out / "split.json").exists()
    place = "." if is_own_folder else frozen.fold
    declared = [pretraining] if isinstance(pretraining, str) else list(pretraining)

    with tempfile.TemporaryDirectory(prefix="mappear-") as scratch:
        if source.suffix.lower() == ".ply":
            colour = _colour(background)
            submissions = [render_ply(source, frozen, colour, slot.device, Path(scratch, "ply"))]
        else:
            submissions = find_submissions(source, frozen)
        if name and len({submission.name for submission in submissions}) > 1:
            raise UserError(f"{source} holds several methods. Give one of them, or no --name.")
        staged = []
        for index, submission in enumerate(submissions):
            hashes = collect(submission, cameras, stage := Path(scratch, str(index)))
            staged.append(Rendered(stage, _job(submission, hashes, name, seed, declared), hashes))

        with open_run(out, [frozen.scene_root], [place]) as run:
            held = next((list(record.metrics) for record in run.records.values()), DEFAULT_METRICS)
            metrics = parse_metrics(held if metrics is None else metrics)
            run.check_metrics(metrics)
            check_weights(metrics)
            folder = _add_split(run, frozen, place, metrics, [item.job for item in staged])
            todo = [
                _add_job(run, folder, frozen, submission, item)
                for submission, item in zip(submissions, staged, strict=True)
                if _is_new(run, folder, submission, item.job)
            ]
            run.update(folder, *score_jobs(run.fold(folder), todo, slot))
            return run.finish()


def _colour(background: str | Sequence[float]) -> list[float]:
    parts = background.replace(",", " ").split() if isinstance(background, str) else background
    try:
        colour = [float(part) for part in parts]
    except ValueError:
        colour = []
    if len(colour) != 3 or not all(0 <= channel <= 1 for channel in colour):
        raise UserError("--background takes three numbers from 0 to 1, such as 1,1,1 for white.")
    return colour


def _job(
    submission: Submission,
    hashes: dict[str, str],
    name: str | None,
    seed: int | None,
    pretraining: list[str],
) -> Job:
    if submission.result and seed not in (None, submission.seed):
        raise UserError(
            f"{submission.folder} was trained with seed {submission.seed}. Leave out --seed."
        )
    name = (submission.name if name is None else name).strip()
    if not name or not name.isprintable():
        raise UserError("Give the method a --name of printable characters.")
    [seed] = parse_seeds(submission.seed or 0 if seed is None else seed)
    folder = job_folder(name, submission.variant, seed)
    job = Job(baseline=name, variant=submission.variant, seed=seed, folder=folder)
    job = with_result(job, submission.result) if submission.result else job
    known = list(dict.fromkeys([*job.pretraining, *pretraining]))
    return job.model_copy(update={"renders": digest(hashes), "pretraining": known})


def _add_split(
    run: Run, frozen: FrozenSplit, place: str, metrics: Sequence[str], jobs: Sequence[Job]
) -> Path:
    folder = run.folder_of(describe(frozen, metrics).key, place)
    run.check_jobs(jobs)
    if (folder / "split.json").exists():
        held = read_record(folder).fingerprints
        if differing := [p for p in ("split", "truth") if held.get(p) != frozen.fingerprints[p]]:
            raise UserError(
                f"{folder} and {frozen.folder} differ in their {' and '.join(differing)} "
                "fingerprint, so their scores cannot share a table. Give another --out."
            )
    run.list_fold(folder)
    for file in ("split.json", "split.csv"):
        if not (folder / file).exists():
            _copy(frozen.folder / file, folder / file)
    run.add_fold(read_frozen(folder), metrics)
    run.forget_stale(jobs)
    return folder


def _is_new(run: Run, folder: Path, submission: Submission, job: Job) -> bool:
    recorded, target = run.recorded(folder, job), folder / job.folder
    if recorded and run.is_scored(folder, job):
        if recorded.renders != job.renders:
            raise UserError(
                f"{folder} already holds other renders as {job.label}. "
                f"Give another --name or --seed, or delete {target}."
            )
        return False
    # Only `mappear train`'s renders are kept byte for byte, and so can be scored where they lie.
    in_place = target == submission.folder
    if (in_place and not submission.result) or (target.exists() and not (in_place or recorded)):
        raise UserError(f"{target} is in the way. Move it, or give another --name.")
    return True


def _add_job(
    run: Run, folder: Path, frozen: FrozenSplit, submission: Submission, staged: Rendered
) -> Rendered:
    target = folder / staged.job.folder
    run.update(folder, staged.job)
    if target != submission.folder:
        shutil.rmtree(target / "renders", ignore_errors=True)
        _copy(staged.folder / "renders", target / "renders")
        if submission.result:
            _copy(submission.folder / METHOD_JSON, target / METHOD_JSON)
        checkpoint = submission.folder / CHECKPOINT
        if submission.result and checkpoint.is_file() and not checkpoint.is_symlink():
            _copy(checkpoint, target / CHECKPOINT)  # with the bundle, for `view` and `render`
            if frozen.bundle_path.is_dir() and not (folder / "bundle").exists():
                _copy(frozen.bundle_path, folder / "bundle")
    return Rendered(folder, staged.job, staged.hashes)


def _copy(source: Path, target: Path) -> None:
    with atomic(target) as scratch:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, scratch)
