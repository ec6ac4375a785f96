"""Runs the CPU benchmarks in turn. Run it on an idle machine, from the checkout.

    python -m benchmarks [NAME]... [--opensplat PROGRAM --scene SCENE...] [--capture FOLDER]

A peer is measured when it is given (OpenSplat) or installed (nerfbaselines).
"""

import importlib.util
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer


def main(
    names: Annotated[list[str] | None, typer.Argument()] = None,
    opensplat: Path | None = None,
    scene: list[Path] | None = None,
    libraries: list[Path] | None = None,
    capture: Path | None = None,
) -> None:
    runs: dict[str, list[object]] = {
        name: [] for name in ("commands", "steps", "memory", "large_scene", "large_report")
    }
    if importlib.util.find_spec("nerfbaselines"):
        runs["scoring_speed"] = []
    if opensplat:
        folders = [f"--libraries={path}" for path in libraries or []]
        runs["opensplat"] = [opensplat, *(scene or []), *folders]
    if capture:
        runs["registration"] = [capture]
    if unknown := set(names or ()) - set(runs):
        raise typer.BadParameter(f"{', '.join(unknown)}: these options allow {', '.join(runs)}")
    failed = []
    for name in names or runs:
        print(f"\n## {name}", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, runs[name])]
        if subprocess.call(command):
            failed.append(name)
    if failed:
        raise SystemExit(f"Failed: {failed}")


typer.run(main)
