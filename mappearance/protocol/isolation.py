"""Confines this process with Landlock. Nothing here starts a thread, which would stay free."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from py_landlock import AccessFs, Landlock, LandlockError

from mappearance.files import PACKAGE
from mappearance.protocol.isolation_places import installed_code, results_within

LIST = AccessFs.READ_DIR
READ = LIST | AccessFs.READ_FILE | AccessFs.EXECUTE
WRITE = AccessFs(sum(AccessFs)) & ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK)
DEVICE = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV
FILE_RIGHTS = DEVICE | AccessFs.EXECUTE

# /proc is safe to grant: Landlock closes the root, cwd, fd and mem of every process outside.
SYSTEM = "usr bin sbin lib lib32 lib64 etc nix gnu proc sys run/systemd/resolve"
DEVICES = ("null", "zero", "full", "random", "urandom")
GPU_DEVICES = ("nvidia*", "dxg", "kfd", "dri")

Rule = tuple[Path, AccessFs]


@dataclass(frozen=True)
class Policy:
    """Every path is absolute and free of symbolic links."""

    forbidden: list[Path]
    own_read: list[Path]
    own_write: list[Path]
    """`own_read` and `own_write` are granted whole, even inside a forbidden place."""
    read: list[Path]
    write: list[Path]
    """`read` and `write` are granted around the forbidden places and results within them."""
    gpu: bool = False
    network: bool = False

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        lists = (key for key in fields if isinstance(fields[key], list))
        paths: dict[str, Any] = {key: list(map(Path, fields[key])) for key in lists}
        return cls(**fields | paths)


def around(paths: Iterable[Path], access: AccessFs, forbidden: Iterable[Path]) -> Iterator[Rule]:
    """Rules that grant all of `paths` but the forbidden places, since Landlock can only allow."""
    closed = set(forbidden)
    holders = {parent for place in closed for parent in place.parents}
    pending = [path for path in paths if closed.isdisjoint(path.parents)]
    while pending:
        path = pending.pop()
        if path in closed:
            continue
        if path not in holders:
            yield path, access
        elif path.is_dir() and os.access(path, os.R_OK):
            yield path, LIST  # Python lists a folder to import from it
            # A rule on a link would grant its target.
            pending += [entry for entry in path.iterdir() if not entry.is_symlink()]


def rules(policy: Policy) -> Iterator[Rule]:
    prefixes = {Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)}
    system = {Path("/", name).resolve() for name in SYSTEM.split()}
    code, listed = installed_code()
    unknown = [path for path in code if not any(map(path.is_relative_to, prefixes | system))]
    forbidden = policy.forbidden + results_within([*unknown, *policy.read, *policy.write])
    # The environment may lie inside a scene or a run folder, and Python cannot do without it.
    environment = {*prefixes, PACKAGE.resolve()}
    outer = {parent for path in environment for parent in path.parents}
    yield from around(environment, READ, set(forbidden) - outer)
    yield from around({*system, *code, *policy.read}, READ, forbidden)
    yield from around([*policy.write, Path("/dev/shm").resolve()], WRITE, forbidden)
    yield from ((path, LIST) for path in listed)
    yield from ((path, READ) for path in policy.own_read)
    yield from ((path, WRITE) for path in policy.own_write)
    for pattern in DEVICES + (GPU_DEVICES if policy.gpu else ()):
        yield from ((path, DEVICE | LIST) for path in Path("/dev").glob(pattern))
    if policy.gpu:  # the CUDA driver names its threads by writing to /proc/self/task/*/comm
        yield Path("/proc"), AccessFs.WRITE_FILE | AccessFs.TRUNCATE


def confine(policy: Policy) -> str | None:
    """Returns why the process could not be confined, or None if it now is."""
    try:
        sandbox = Landlock(strict=False).allow_all_scope()
        if sandbox.abi_version < 2:
            return "this kernel's Landlock (before Linux 5.19) lets no file move between folders"
        if policy.network:
            sandbox.allow_all_network()
        for path, access in rules(policy):
            if os.access(path, os.F_OK):
                sandbox.add_path_rule(
                    path, access=access if path.is_dir() else access & FILE_RIGHTS
                )
        sandbox.apply()
    except (LandlockError, OSError) as error:
        return str(error)
    return None


def readable(paths: Iterable[str]) -> list[str]:
    """Those of the files that this process can open."""
    opened = []
    for path in paths:
        try:
            os.close(os.open(path, os.O_RDONLY))
            opened.append(path)
        except OSError:
            pass
    return opened
