"""What the benchmarks share: timing a process, and bundles of any size."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from mappearance.camera import Camera


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


# A process's peak memory starts from its parent's size, so a small one launches it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.check_call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def python(*arguments: object, **environment: str) -> Cost:
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    printed = subprocess.check_output(command, env=os.environ | environment)
    return Cost(*map(float, printed.split()))


def mappear(*arguments: object, **environment: str) -> Cost:
    return python("-m", "mappearance", *arguments, **environment)


def rescaled_bundle(
    source: Path, out: Path, size: tuple[int, int], views: int, distinct: int = 60
) -> Path:
    """A bundle of `views` training views of `size`, which repeat `distinct` of the source's."""
    index = json.loads((source / "bundle.json").read_bytes())
    chosen = index["train"][:: max(len(index["train"]) // distinct, 1)][:distinct]
    (out / "images").mkdir(parents=True)
    for view in (*chosen, *index["queries"]):
        view["camera"] = Camera.from_json(view["camera"]).resized(*size).to_json()
    for view in chosen:
        view.pop("mask", None)
        Image.open(source / view["image"]).resize(size).save(out / view["image"], compress_level=1)
    index |= {
        "train": [chosen[i % len(chosen)] for i in range(views)],
        "queries": index["queries"][:2],
    }
    (out / "bundle.json").write_text(json.dumps(index))
    shutil.copy(source / "points.safetensors", out)
    return out
