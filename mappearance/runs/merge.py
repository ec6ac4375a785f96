"""Decides whether results may share a table: one name must always mean one thing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mappearance.errors import UserError
from mappearance.progress import warn
from mappearance.runs.record import FoldRecord, Job, differences


def merge_records(records: Mapping[Path, FoldRecord]) -> dict[Path, FoldRecord]:
    """Refuse what cannot be compared, and keep a repeated job where it has the most metrics."""
    check_comparable(records)
    kept: dict[tuple[Any, ...], Job] = {}
    for folder, record in sorted(records.items(), key=lambda item: -len(item[1].metrics)):
        for job in record.jobs:
            first = kept.setdefault((record.key, job.key), job)
            if first.status != "scored" and job.status == "scored":
                kept[record.key, job.key] = job
            elif job.status == "scored" and job.renders != first.renders:
                if not job.fingerprint:
                    raise UserError(
                        f"{folder} and another folder hold different renders as {job.label}. "
                        "Score one of them again under another --name or --seed."
                    )
                warn(f"{job.label} ran twice on {record.label}; the run in {folder} is left out.")
    return {
        folder: record.model_copy(
            update={"jobs": [job for job in record.jobs if kept[record.key, job.key] is job]}
        )
        for folder, record in records.items()
    }


def check_comparable(records: Mapping[Path, FoldRecord]) -> None:
    meanings: dict[str, tuple[Path, Mapping[str, Any]]] = {}
    methods: dict[str, tuple[Path, Job]] = {}
    for folder, record in records.items():
        for name, meaning in _meanings(record).items():
            other, expected = meanings.setdefault(name, (folder, meaning))
            _refuse_if(differences(expected, meaning), name, other, folder)
        for job in record.jobs:
            if job.status == "scored":
                other, first = methods.setdefault(job.method, (folder, job))
                _refuse_if(first.changes_in(job), job.method, other, folder)


def _meanings(record: FoldRecord) -> dict[str, Mapping[str, Any]]:
    short = {part: fingerprint[:12] for part, fingerprint in record.fingerprints.items()}
    meanings: dict[str, Mapping[str, Any]] = {
        f"the protocol {record.protocol}": {
            "fields": record.fields,
            "its fingerprint": short.get("protocol"),
        },
        f"the image size of {record.scene} under {record.protocol}": {
            "downscale": record.settings.get("downscale")
        },
        f"the split {record.label}": {
            "the fingerprint of the roles": short.get("split"),
            "that of the ground truth": short.get("truth"),
        },
    }
    return meanings | {
        f"the metric {name}": {"its fingerprint": fingerprint[:12]}
        for name, fingerprint in record.metrics.items()
    }


def _refuse_if(changes: list[str], name: str, first: Path, second: Path) -> None:
    if changes:
        raise UserError(
            f"{first} and {second} cannot share a table, because {name} is not the same in both: "
            f"{'; '.join(changes)}. Keep them apart, or run both with the same settings."
        )
