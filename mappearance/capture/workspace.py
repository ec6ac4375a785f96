"""A scene that is being built: one writer at a time, and folders that are swapped whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mappearance.capture.manifest import WORK
from mappearance.files import exclusive

SCRATCH = ".scratch-"
"""The prefix of temporary folders in the work folder."""


@contextmanager
def locked(scene: Path) -> Iterator[Path]:
    """Yield the scene's work folder, cleared of what a killed run left half done."""
    work = scene / WORK
    with exclusive(work / ".lock", f"Another mappear is working on {scene}. Wait for it to end."):
        for leftover in work.glob(f"{SCRATCH}*/"):
            shutil.rmtree(leftover)
        yield work


def move_into_place(folder: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        shutil.rmtree(target)
    shutil.move(folder, target)
