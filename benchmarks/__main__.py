"""Runs every CPU benchmark in turn. Run it on an idle machine, from the checkout.

    python -m benchmarks [--opensplat PROGRAM --scene SCENE...] [--capture FOLDER]

A peer is measured when it is given (OpenSplat) or installed (nerfbaselines).
"""

import importlib.util
import subprocess
import sys
from pathlib import Path

import typer


def main(
    opensplat: Path | None = None,
    scene: list[Path] | None = None,
    libraries: list[Path] | None = None,
    capture: Path | None = None,
) -> None:
    runs: list[list[object]] = [
        [name] for name in ("commands", "steps", "memory", "large_scene", "large_report")
    ]
    if importlib.util.find_spec("nerfbaselines"):
        runs.append(["scoring_speed"])
    if opensplat:
        runs.append(
            [
                "opensplat",
                opensplat,
                *(scene or []),
                *(f"--libraries={path}" for path in libraries or []),
            ]
        )
    if capture:
        runs.append(["registration", capture])
    failed = []
    for name, *arguments in runs:
        print(f"\n## {name}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]):
            failed.append(name)
    if failed:
        raise SystemExit(f"Failed: {failed}")


typer.run(main)
