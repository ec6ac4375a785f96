import subprocess
import sys
import time
from contextlib import contextmanager

import yaml

METHOD = """
import os, time
from pathlib import Path
import numpy as np

class Flat:
    '''Logs each training. It waits while a file hold-FOLD exists.'''

    def __init__(self, setup):
        self.setup, self.log = setup, Path(setup.settings["log"])

    def train(self, bundle):
        if (self.log / "fail").exists() or self.setup.settings["level"] < 0:
            raise RuntimeError("out of luck")
        if (self.log / "die").exists():
            (self.log / "die").unlink()
            os.kill(os.getpid(), 9)
        while (self.log / f"hold-{bundle.root.parent.name}").exists():
            (self.log / f"held-{os.getppid()}").touch()
            time.sleep(0.05)
        (self.log / f"trained-{time.time_ns()}").touch()

    def render(self, query):
        level = self.setup.settings["level"] + self.setup.seed / 50
        return np.full((query.camera.height, query.camera.width, 3), level)
"""


class Flat:
    """A method that costs only the start of its process, and that a test can hold or break."""

    def __init__(self, root):
        self.log, code = root / "log", root / "code"
        self.log.mkdir(parents=True)
        code.mkdir()
        self.source, self.yaml = code / "flat.py", code / "flat.yaml"
        self.source.write_text(METHOD)
        settings = {"level": 0.2, "steps": 1, "log": str(self.log)}
        definition = {"method": "flat:Flat", "settings": settings, "write": str(self.log)}
        self.yaml.write_text(yaml.safe_dump(definition))

    @property
    def trainings(self):
        return len(list(self.log.glob("trained-*")))

    def hold(self, fold):
        (self.log / f"hold-{fold}").touch()

    def held(self):
        """The ids of the processes whose method has waited."""
        return {int(path.name.removeprefix("held-")) for path in self.log.glob("held-*")}

    def release(self):
        next(self.log.glob("hold-*")).unlink()


def write_sweep(path, flat, scene, **keys):
    """Twelve jobs, unless `keys` say otherwise."""
    content = {
        "scenes": str(scene),
        "holdouts": ["winter-night", "summer-day"],
        "baselines": str(flat.yaml),
        "settings": [{}, {"level": 0.5}],
        "seeds": [0, 1, 2],
        "metrics": "psnr",
    }
    path.write_text(yaml.safe_dump(content | keys))
    return path


@contextmanager
def mappear(*arguments, **options):
    """The command in a process that is killed, without warning, when the block ends."""
    command = [sys.executable, "-m", "mappearance", *map(str, arguments)]
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + 900  # only so that a fault cannot hang the suite
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


def hashes(results, baseline=None):
    return {
        (fold.record.fold, *key): scores.renders
        for fold in results.folds
        for key, scores in fold.scores.items()
        if baseline in (None, key[0])
    }


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
