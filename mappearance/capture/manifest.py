"""capture/ingest.json: which sources a scene already holds, and what their images no longer say."""

from pathlib import Path

import pydantic

from mappearance import files
from mappearance.config import validate

FORMAT = 1
WORK = "capture"
"""The folder of a scene in which ingest, register and align keep their records."""


class Manifest(pydantic.BaseModel):
    format: int = FORMAT
    sources: dict[str, str] = {}
    """From the SHA-256 of each video or photograph to its folder under images/."""
    blurred: dict[str, bool] = {}
    """For each such folder, whether people and vehicles were hidden."""
    focal_35mm: dict[str, float] = {}
    """By image."""


def read_manifest(scene: Path) -> Manifest:
    path = scene / WORK / "ingest.json"
    return validate(Manifest, files.read_json(path, FORMAT), path) if path.exists() else Manifest()


def write_manifest(scene: Path, manifest: Manifest) -> None:
    files.write_json(scene / WORK / "ingest.json", manifest.model_dump())
