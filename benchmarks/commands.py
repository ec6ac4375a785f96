"""Every evaluation command and its Python call, cold and warm, on a small and a large scene.

    python -m benchmarks.commands [--steps N] [--data SCENE]

Cold is the command with an empty cache, so the first to train also compiles the kernels. Warm is
the command again, into a new folder. The call is timed in this process, after its imports.
"""

import contextlib
import io
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import typer

import mappearance
from benchmarks.measuring import mappear
from tests.scenes import write_scene

CALLS = {"eval": "evaluate", "report": "write_report", "list": "catalogue"}


def measure(command: str, *subject: object, out: Path | None = None, **options: Any) -> None:
    options = {name: value for name, value in options.items() if value is not None}
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    if out:
        flags, options = [*flags, "--out", out], options | {"out": out}

    def clear() -> None:
        if out and out.is_dir():
            shutil.rmtree(out)
        elif out:
            out.unlink(missing_ok=True)

    cold = mappear(command, *subject, *flags)
    clear()
    warm = mappear(command, *subject, *flags)
    clear()
    call = getattr(mappearance, CALLS.get(command, command))
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        call(*subject, **options)
        seconds = time.perf_counter() - start
    print(f"| `{command}` | {cold} | {warm} | {seconds:.2f} s |", flush=True)


def measure_scene(data: Path | None, holdout: str, steps: int, scratch: Path) -> None:
    print("\n| Command | Cold | Warm | Python call |\n|---|---|---|---|")
    split, trained, run = scratch / "split", scratch / "trained", scratch / "run"
    training = {"baseline": "splat-relight", "steps": steps}
    measure("inspect", data=data)
    measure("split", holdout=holdout, data=data, out=split)
    measure("train", split / "bundle", **training, out=trained)
    measure("score", next(trained.rglob("renders")).parent, split=split, out=scratch / "scored")
    measure("eval", holdout=holdout, data=data, **training, metrics="psnr,ssim", out=run)
    measure("report", run, out=scratch / "report")
    measure("render", run, out=scratch / "still.png")
    measure("export", run, out=scratch / "splats.ply")


def main(steps: int = 100, data: Path | None = None, holdout: str = "winter-night") -> None:
    for command in ("--help", "list"):
        print(f"mappear {command}: {min(mappear(command) for _ in range(5))}")
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict("os.environ", MAPPEAR_CACHE=f"{folder}/cache"),
    ):
        write_scene(Path(folder, "tiny"))
        measure_scene(Path(folder, "tiny"), "winter-night", steps, Path(folder, "small"))
        measure_scene(data, holdout, steps, Path(folder, "large"))


if __name__ == "__main__":
    typer.run(main)
