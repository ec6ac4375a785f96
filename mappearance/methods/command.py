"""A method that is a program of its own, in any language or environment."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mappearance.errors import UserError

PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w.]*)\}")
"""`${NAME}` is left for a shell."""

DELEGATORS = frozenset({"docker", "podman", "apptainer", "singularity", "ssh", "srun", "sbatch"})
"""Programs that hand the work to a process which no sandbox of ours can reach."""


def filled(text: str, values: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] not in values:
            known = " ".join(f"{{{name}}}" for name in values)
            raise UserError(f"{match[0]} in {text!r} is no placeholder. Use one of {known}.")
        return values[match[1]]

    return PLACEHOLDER.sub(value, text)


def find_program(name: str, folder: Path, search_path: str | None) -> Path:
    """A name with a slash is relative to `folder`; any other is looked up on the PATH."""
    path = folder / Path(name).expanduser()
    found = shutil.which(path if os.sep in name else name, path=search_path)
    if found is None:
        raise UserError(
            f"Cannot run {name}: it is not an executable file, nor a program on the PATH. "
            "Give its path in `command:`."
        )
    return Path(found).absolute()


def environment_of(program: Path) -> list[Path]:
    """The program and the prefixes it is installed in: a venv and its base, or a conda env."""
    prefixes = [path.parent.resolve().parent for path in (program, program.resolve())]
    return [program.resolve()] + [
        prefix
        for prefix in prefixes
        if (prefix / "bin").is_dir() and (prefix / "lib").is_dir()
        if not Path.home().resolve().is_relative_to(prefix)
    ]


def run_command(arguments: Sequence[str], workspace: Path) -> dict[str, Any]:
    started = time.perf_counter()
    status = subprocess.run(arguments, cwd=workspace, stdin=subprocess.DEVNULL).returncode
    if status:
        raise RuntimeError(f"{Path(arguments[0]).name} ended with status {status}")
    return {"train_seconds": time.perf_counter() - started}
