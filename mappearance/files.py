"""Where files live, and how they are written: whole or not at all, with a format version."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from mappearance.errors import UserError

PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """`protocols`, `baselines` or `configs`: in a wheel, or beside the package in a checkout."""
    packaged = PACKAGE / "shipped" / folder
    return packaged if packaged.is_dir() else PACKAGE.parent / folder


def cache_root() -> Path:
    return Path(os.environ.get("MAPPEAR_CACHE") or platformdirs.user_cache_dir("mappear"))


def refuse_in_scene(out: Path, scenes: Iterable[Path], remedy: str = "Give another --out.") -> None:
    for scene in scenes:
        if out.resolve().is_relative_to(scene.resolve()):
            raise UserError(f"{out} lies in the scene {scene}, which is never written to. {remedy}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder; it becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


@contextmanager
def exclusive(lock_file: Path, refusal: str) -> Iterator[None]:
    """The system frees the lock when its process dies, so a kill leaves none behind."""
    import filelock

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(lock_file, blocking=False).acquire()
    except filelock.Timeout as error:
        raise UserError(refusal) from error
    with lock:
        yield


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path, newest_format: int | None = None) -> dict[str, Any]:
    """Read a JSON object. Give `newest_format` for one of our own versioned files."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"Cannot read {path}: {error}. Restore it or make it again.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} does not hold a JSON object. Restore it or make it again.")
    if newest_format is not None:
        check_format(path, content.get("format"), newest_format)
    return content


def check_format(path: Path, found: object, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise UserError(
            f"{path} has format version {found!r}, and this mappear reads up to {newest}. "
            "Upgrade mappear, or make the file again."
        )


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(content: object) -> str:
    """The SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
