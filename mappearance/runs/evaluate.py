"""`mappear eval`: the whole evaluation."""

from collections.abc import Sequence
from pathlib import Path

from mappearance.errors import UserError
from mappearance.faults import some
from mappearance.files import digest
from mappearance.methods.registry import (
    DEFAULT_BASELINES,
    MethodSpec,
    load_preset,
    resolve_baselines,
)
from mappearance.protocol.definition import resolve_protocol
from mappearance.protocol.frozen import table_digest
from mappearance.runs.folder import Run, open_run
from mappearance.runs.jobs import (
    Rendered,
    Slot,
    Task,
    new_job,
    ready_device,
    score_jobs,
    train_job,
)
from mappearance.runs.launch import parse_seeds
from mappearance.runs.plan import Plan, make_plan
from mappearance.runs.record import folder_name
from mappearance.runs.results import Results
from mappearance.scene.load import ReadOptions
from mappearance.scene.prepare import Sizing
from mappearance.scoring.metrics import DEFAULT_METRICS, check_weights, parse_metrics


def evaluate(
    holdout: str | Path,
    *,
    data: str | Path | None = None,
    baseline: str | Path | Sequence[str | Path] = DEFAULT_BASELINES,
    preset: str | Path = "quick",
    seed: int | Sequence[int] = 0,
    steps: int | None = None,
    downscale: int | None = None,
    metrics: str | Sequence[str] = DEFAULT_METRICS,
    device: str = "auto",
    overrides: Sequence[str] = (),
    out: str | Path | None = None,
    validation: bool = False,
    layout: str | None = None,
    name_time: str | None = None,
    timezone: str | None = None,
) -> Results:
    """Hold out a condition, train without it, and score the predictions. A second call resumes."""
    # Whatever can be refused is refused before any time is spent.
    names = [baseline] if isinstance(baseline, str | Path) else baseline or DEFAULT_BASELINES
    specs = resolve_baselines(names, preset=preset, steps=steps, overrides=overrides)
    seeds, metrics = parse_seeds(seed), parse_metrics(metrics)
    sizing = Sizing(load_preset(preset).max_side, downscale)
    options = ReadOptions(layout=layout, name_time=name_time, timezone=timezone)
    plan = make_plan([data], [resolve_protocol(holdout)], options, validation=validation)
    plan.check_needs(specs)
    slot = Slot(ready_device(device, specs))
    check_weights(metrics)

    out = out or _default_folder(plan, specs, seeds, sizing, metrics)
    with open_run(out, plan.scenes, plan.places) as run:
        run.check_only(plan)
        tasks = run.start(plan, specs, seeds, sizing, metrics)  # scene -> split -> bundle
        rendered = [item for task in tasks if (item := _train(run, task, slot))]  # -> renders
        # Scoring comes last, so that torch is not loaded here while a method trains.
        for folder in dict.fromkeys(item.folder for item in rendered):
            of_fold = [item for item in rendered if item.folder == folder]
            run.update(folder, *score_jobs(run.fold(folder), of_fold, slot))  # -> scores
        results = run.finish()  # -> tables and report
    _raise_failures(run, tasks)
    return results


def _train(run: Run, task: Task, slot: Slot) -> Rendered | None:
    """A method that fails does not cost the others their scores."""
    run.announce(task)
    try:
        rendered = train_job(task, run.donor(task), slot)
    except UserError as error:
        run.fail(task.folder, task.job, error)
        return None
    run.update(task.folder, rendered.job)
    return rendered


def _raise_failures(run: Run, tasks: Sequence[Task]) -> None:
    jobs = [run.recorded(task.folder, task.job) for task in tasks]
    if errors := [job.error for job in jobs if job and job.status == "failed"]:
        rest = f"\nThe other jobs' results are in {run.out}." * (len(errors) < len(tasks))
        raise UserError(some(dict.fromkeys(errors), 5, "\n") + rest)


def _default_folder(
    plan: Plan,
    specs: Sequence[MethodSpec],
    seeds: Sequence[int],
    sizing: Sizing,
    metrics: Sequence[str],
) -> Path:
    """The same for the same command on the same data, and otherwise another."""
    first = plan.folds[0]
    splits = [
        (str(fold.scene.root), fold.split.protocol.fingerprint, table_digest(fold.split.table))
        for fold in plan.folds
    ]
    jobs = [new_job(spec, seed) for spec in specs for seed in seeds]
    methods = sorted((job.fingerprint, job.code, job.seed) for job in jobs)
    content = digest([splits, methods, sizing.max_side, sizing.downscale, metrics])
    scene = first.scene.name if len(plan.scenes) == 1 else plan.scenes[0].parent.name
    return Path(
        "runs", f"{folder_name(scene)}-{folder_name(first.split.protocol.name)}-{content[:8]}"
    )
