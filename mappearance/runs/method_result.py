"""method.json: how one method ran on one bundle. Later releases must keep reading it."""

from pathlib import Path
from typing import Any, Literal

import pydantic

from mappearance.config import validate
from mappearance.errors import UserError
from mappearance.files import file_digest, read_json
from mappearance.runs.record import QueryId, Record
from mappearance.runs.renders import render_path

FORMAT = 1
METHOD_JSON = "method.json"


class Measurements(pydantic.BaseModel):
    """All that the method's own process has a say in."""

    train_seconds: pydantic.FiniteFloat | None = None
    """Since the last resumption. For a command, its whole run."""
    render_seconds: pydantic.FiniteFloat | None = None
    peak_memory_bytes: int | None = None
    peak_gpu_memory_bytes: int | None = None
    gpu_name: str | None = None
    versions: dict[str, str] = {}
    notes: list[str] = []


class MethodResult(Record, Measurements):
    format: int = FORMAT
    name: str
    variant: str
    seed: int
    device: str
    settings: dict[str, Any]
    pretraining: list[str]
    fingerprint: str
    """Of the method's definition and settings."""
    training_key: str
    code: str
    """A fingerprint of the third party's files that the definition names."""
    bundle: str
    """The bundle's fingerprint."""
    isolation: Literal["sandboxed", "process"] = "sandboxed"
    """The weakest that held in any attempt, since a workspace outlives its process."""
    unconfined: str = ""
    """Why the isolation is `process`."""
    probed: int = 0
    readable: list[str] = []
    """Of the `probed` forbidden files, those that the method's process could open."""
    renders: dict[QueryId, str] | None = None
    """The SHA-256 of each render's file, once the method has finished."""

    def has_renders_in(self, folder: Path) -> bool:
        """Whether it has finished, and each of its renders is there unchanged."""
        if self.renders is None:
            return False
        paths = {render_path(folder, query): sha for query, sha in self.renders.items()}
        return all(path.is_file() and file_digest(path) == sha for path, sha in paths.items())


def read_result(folder: Path) -> MethodResult:
    path = folder / METHOD_JSON
    if not path.is_file():
        raise UserError(f"{folder} has no {METHOD_JSON}. Give a folder that `mappear train` wrote.")
    return validate(MethodResult, read_json(path, FORMAT), path)
