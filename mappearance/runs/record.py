"""What run.json holds. docs/runs.md describes it, and later releases must keep reading it."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import pydantic

from mappearance.config import validate
from mappearance.errors import UserError
from mappearance.files import digest, read_json, write_text

FORMAT = 1
RUN_JSON = "run.json"
SCORES = "scores"


def _stays_inside(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or parts[0].startswith("/") or ".." in parts or "\\" in path or ":" in path:
        raise ValueError("must be a path inside the run folder")
    return path


InnerPath = Annotated[str, pydantic.AfterValidator(_stays_inside)]
QueryId = Annotated[str, pydantic.StringConstraints(pattern=r"^[0-9A-Za-z]+$")]
FoldKey = tuple[str, str, str]
JobKey = tuple[str, str, int]


class Record(pydantic.BaseModel):
    """Keys that a later release adds within this format are kept, not refused."""

    model_config = pydantic.ConfigDict(extra="allow")


class Job(Record):
    """One method, in one variant and with one seed, on one fold."""

    baseline: str
    variant: str = ""
    seed: int
    folder: InnerPath
    status: Literal["pending", "failed", "scored"] = "pending"
    error: str = ""
    fingerprint: str = ""
    """Of the method and its settings. Empty for renders made elsewhere."""
    code: str = ""
    """A fingerprint of a third party's source files."""
    training_key: str = ""
    settings: dict[str, Any] = {}
    pretraining: list[str] = []
    isolation: Literal["sandboxed", "process", "declared"] = "declared"
    device: str = ""
    train_seconds: float | None = None
    render_seconds: float | None = None
    peak_memory_bytes: int | None = None
    peak_gpu_memory_bytes: int | None = None
    notes: list[str] = []
    versions: dict[str, str] = {}
    renders: str = ""
    """One fingerprint of the hashes of all its renders."""

    @property
    def key(self) -> JobKey:
        return self.baseline, self.variant, self.seed

    @property
    def method(self) -> str:
        return f"{self.baseline} ({self.variant})" if self.variant else self.baseline

    @property
    def label(self) -> str:
        return f"{self.method}, seed {self.seed}"

    def changes_in(self, other: "Job") -> list[str]:
        """Why `other` is not the same method with the same settings, if it is not."""
        if bool(self.fingerprint) != bool(other.fingerprint):
            return ["only one of them was made elsewhere and declared"]
        changes = differences(self.settings, other.settings)
        if not changes and self.fingerprint != other.fingerprint:
            changes.append("the method's definition has changed")
        return changes + ["the method's code has changed"] * (self.code != other.code)


class Scores(Record):
    """A scored job's file under scores/, where the method's process cannot write."""

    model_config = pydantic.ConfigDict(ser_json_inf_nan="strings")

    format: int = FORMAT
    renders: dict[QueryId, str]
    """The SHA-256 of each render's file, taken before scoring."""
    metrics: dict[QueryId, dict[str, float]]


class FoldRecord(Record):
    """The run.json of one scene and fold."""

    format: int = FORMAT
    scene: str
    synthetic: bool
    scene_labels: dict[str, str]
    protocol: str
    fold: str
    fields: list[str]
    """The metadata that a query carried."""
    axes: list[str]
    faults: list[str]
    fingerprints: dict[str, str]
    """Of the `protocol`, the `split`, the `bundle` and the ground `truth`."""
    metrics: dict[str, str]
    """Each metric's name, in column order, and the fingerprint of its definition and weights."""
    settings: dict[str, Any] = {}
    """The protocol in full, and the size of the images."""
    versions: dict[str, str] = {}
    """Of the software that scored."""
    jobs: list[Job] = []

    @property
    def key(self) -> FoldKey:
        return self.scene, self.protocol, self.fold

    @property
    def label(self) -> str:
        return " / ".join(dict.fromkeys(filter(None, self.key)))

    @property
    def has_siblings(self) -> bool:
        """Whether its protocol has several folds, however many of them were run."""
        return not {"folds", "each"}.isdisjoint(self.settings.get("protocol", ()))


class IndexRecord(Record):
    """The run.json above several folds or scenes."""

    format: int = FORMAT
    folds: list[InnerPath] = []
    skipped: dict[str, str] = {}
    """Scenes and folds that could not be run, with the reason."""


def folder_name(text: str) -> str:
    """The text itself if it is a safe name on every system; else a safe one that is as unique."""
    safe = re.sub(r"[^\w=,.-]+", "_", text, flags=re.ASCII)[:60].strip(".-")
    is_ours = re.fullmatch(rf"bundle|formats|{SCORES}|.*\.(csv|json|html)", safe.lower())
    return safe if safe == text and not is_ours else f"{safe or '_'}-{digest(text)[:8]}"


def job_folder(baseline: str, variant: str, seed: int) -> str:
    method = "+".join(folder_name(part) for part in (baseline, variant) if part)
    return f"{method}/seed{seed}"


def read_record(folder: Path) -> FoldRecord | IndexRecord:
    path = folder / RUN_JSON
    if not path.is_file():
        raise UserError(
            f"{folder} has no {RUN_JSON}. "
            "Give a folder that `mappear eval`, `score` or `sweep` wrote."
        )
    content = read_json(path, FORMAT)
    if "folds" in content:
        return validate(IndexRecord, content, path)
    return validate(FoldRecord, content, path)


def read_folds(folder: Path, index: IndexRecord) -> dict[str, FoldRecord]:
    """By place in `folder`, leaving out the folds that are not frozen yet or were deleted."""
    paths = {place: folder / place / RUN_JSON for place in index.folds}
    return {
        place: validate(FoldRecord, read_json(path, FORMAT), path)
        for place, path in paths.items()
        if path.exists()
    }


def write_record(path: Path, record: Record) -> None:
    write_text(path, record.model_dump_json(indent=1) + "\n")


def scores_path(fold_folder: Path, job: Job) -> Path:
    return fold_folder / SCORES / f"{job.folder}.json"


def read_scores(fold_folder: Path, job: Job) -> Scores:
    path = scores_path(fold_folder, job)
    scores = validate(Scores, read_json(path, FORMAT), path)
    if digest(scores.renders) != job.renders or scores.metrics.keys() != scores.renders.keys():
        raise UserError(f"{path} does not belong to its {RUN_JSON}. Delete it and run again.")
    return scores


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Each key whose value differs, in words."""
    found = []
    for key in dict.fromkeys([*old, *new]):
        before, after = old.get(key), new.get(key)
        if isinstance(before, Mapping) and isinstance(after, Mapping):
            found += differences(before, after, f"{prefix}{key}.")
        elif before != after:
            found.append(f"{prefix}{key} is {before!r} there and {after!r} here")
    return found
