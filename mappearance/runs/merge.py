"""Decides whether results may share a table: one name must always mean one thing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mappearance.errors import UserError
from mappearance.progress import warn
from mappearance.runs.record import FoldRecord, Job, differences


def merge_records(records: Mapping[Path, FoldRecord]) -> dict[Path, FoldRecord]:
    """Refuse what cannot be compared, and keep once a job that several folders hold."""
    _check_comparable(records)
    kept: dict[tuple[Any, ...], Job] = {}
    for folder, record in records.items():
        for job in record.jobs:
            first = kept.setdefault((record.key, job.key), job)
            if first.status != "scored" and job.status == "scored":
                kept[record.key, job.key] = job
            elif job.status == "scored" and job.renders != first.renders:
                if not job.fingerprint:
                    raise UserError(
                        f"{folder} and an earlier folder hold different renders as {job.label}. "
                        "Score one of them again under another --name or --seed."
                    )
                warn(f"{job.label} ran twice on {record.label}; the run in {folder} is left out.")
    return {
        folder: record.model_copy(
            update={"jobs": [job for job in record.jobs if kept[record.key, job.key] is job]}
        )
        for folder, record in records.items()
    }


def _check_comparable(records: Mapping[Path, FoldRecord]) -> None:
    first: dict[str, tuple[Path, Mapping[str, Any]]] = {}

    def agree(name: str, folder: Path, meaning: Mapping[str, Any]) -> None:
        other, expected = first.setdefault(name, (folder, meaning))
        if found := differences(expected, meaning):
            raise UserError(
                f"{other} and {folder} cannot share a table, because {name} is not the same in "
                f"both: {'; '.join(found)}. Report them apart, or run both with the same settings."
            )

    for folder, record in records.items():
        agree(f"the protocol {record.protocol}", folder, {"fields": record.fields})
        parts = {part: record.fingerprints.get(part, "")[:12] for part in ("split", "truth")}
        agree(f"the split {record.label}", folder, {"fingerprint": parts})
        for metric, fingerprint in record.metrics.items():
            agree(f"the metric {metric}", folder, {"fingerprint": fingerprint})
        for job in record.jobs:
            if job.status == "scored":
                meaning = job.settings | {"fingerprint": job.fingerprint[:12]}
                agree(f"the method {job.baseline} {job.variant}".strip(), folder, meaning)
