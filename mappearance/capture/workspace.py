"""A scene that is being built: one writer at a time, and folders that are swapped whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from mappearance.capture.manifest import WORK
from mappearance.errors import UserError

SCRATCH = ".scratch-"
"""The prefix of temporary folders in the work folder."""


@contextmanager
def locked(scene: Path) -> Iterator[Path]:
    """Yield the scene's work folder, cleared of what a killed run left half done."""
    work = scene / WORK
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(work / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise UserError(f"Another mappear is working on {scene}. Wait for it to end.") from error
    with lock:
        for leftover in work.glob(f"{SCRATCH}*/"):
            shutil.rmtree(leftover)
        yield work


def move_into_place(folder: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        shutil.rmtree(target)
    shutil.move(folder, target)
