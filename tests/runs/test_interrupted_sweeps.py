"""Twelve jobs, killed half way: on this machine, and on a Ray cluster that also loses a worker."""

import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from mappearance import sweep
from tests.runs.helpers import Flat, mappear, wait_until, write_sweep


def kill_half_way(flat, config, out, *options):
    """When the first fold is scored, and the second's jobs are held inside their training."""
    flat.hold("summer-day")
    with mappear("sweep", config, "--out", out, *options) as process:
        first = out / "tiny/winter-night/run.json"
        wait_until(lambda: flat.held() and '"scored"' in first.read_text(), process)


@pytest.fixture(scope="module")
def local(scene, tmp_path_factory):
    root = tmp_path_factory.mktemp("local")
    flat, out = Flat(root), root / "out"
    config = write_sweep(root / "sweep.yaml", flat, scene)
    kill_half_way(flat, config, out)
    before = flat.trainings
    flat.release()
    return flat, before, sweep(config, out=out)


def test_a_killed_sweep_finishes_with_only_the_missing_jobs(local):
    flat, before, results = local
    assert (before, flat.trainings) == (6, 12)
    assert list(results.jobs["status"]) == ["scored"] * 12
    assert results.per_image.groupby(["fold", "variant", "seed"])["psnr"].mean().nunique() == 12


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is not installed")
    # Without this file, Ray asks the cloud providers' metadata services where it is running.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_AUTH_MODE", "token")  # the cluster leaves its token in HOME
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only, on any system
    with tempfile.TemporaryDirectory(prefix="ray") as short:  # a socket's path has a length limit
        monkeypatch.setenv("RAY_TMPDIR", short)
        command = [sys.executable, Path(__file__).with_name("cluster.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as process:
            yield next(line.split()[1] for line in process.stdout if line.startswith("address "))


def test_ray_gives_the_same_table_though_driver_and_worker_die(
    local, cluster, scene, flat, tmp_path
):
    assert cluster.startswith("127.0.0.1:")
    config, out = write_sweep(tmp_path / "sweep.yaml", flat, scene), tmp_path / "out"
    kill_half_way(flat, config, out, "--ray", cluster)
    earlier = flat.held()
    with mappear("sweep", config, "--out", out, "--ray", cluster) as process:
        wait_until(lambda: len(flat.held() - earlier) == 2, process)  # one on each node
        os.kill(min(flat.held() - earlier), signal.SIGKILL)
        wait_until(lambda: len(flat.held() - earlier) == 3, process)
        flat.release()
        assert process.wait() == 0
    assert flat.trainings == 12
    for table in ("per_image.csv", "summary.csv"):
        pd.testing.assert_frame_equal(
            pd.read_csv(out / table), pd.read_csv(local[2].folder / table)
        )
