import textwrap

import pytest
import yaml

from mappearance.methods.registry import resolve_baseline
from mappearance.runs.check import write_trial_bundle
from mappearance.runs.launch import run_method

SKELETON = """
import os, sys
from pathlib import Path
import numpy as np

class Method:
    def __init__(self, setup):
        self.setup, self.lines = setup, []
    def train(self, bundle):
{train}
    def render(self, query):
        shape = query.camera.height, query.camera.width, 3
{render}
    def notes(self):
        return self.lines
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MAPPEAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.delenv("MAPPEAR_SANDBOX", raising=False)
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def landlock():
    """The kernel's Landlock version."""
    from py_landlock import LandlockError, get_abi_version

    try:
        version = get_abi_version()
    except LandlockError as error:
        pytest.skip(str(error))
    if version < 2:
        pytest.skip("Landlock is too old")
    return version


@pytest.fixture
def bundle(tmp_path):
    return write_trial_bundle(tmp_path / "run" / "bundle")


@pytest.fixture
def write_method(tmp_path):
    """Write a class with these bodies, or a command, and return its YAML."""

    def write(train="pass", render="return np.zeros(shape)", folder=tmp_path / "code", **keys):
        folder.mkdir(parents=True, exist_ok=True)
        if "command" not in keys and "method" not in keys:
            train, render = (
                textwrap.indent(textwrap.dedent(it), " " * 8) for it in (train, render)
            )
            (folder / "mine.py").write_text(SKELETON.format(train=train, render=render))
            keys["method"] = "mine:Method"
        (folder / "mine.yaml").write_text(yaml.safe_dump(keys))
        return folder / "mine.yaml"

    return write


@pytest.fixture
def launch(bundle):
    def run(path, forbidden=(), seed=0):
        spec, closed = resolve_baseline(path), [bundle.parent, *forbidden]
        out = bundle.parent / "job"
        return run_method(spec, bundle, out, seed=seed, device="cpu", forbidden=closed)

    return run
