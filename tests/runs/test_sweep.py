import os
import socket

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from mappearance import UserError, sweep
from mappearance.cli.app import app
from mappearance.protocol.definition import resolve_protocol
from mappearance.runs import workers
from mappearance.runs.sweep_config import read_sweep, shipped_sweeps
from tests.runs.helpers import write_sweep


def test_a_dry_run_lists_the_jobs_and_writes_nothing(scene, tmp_path):
    jobs = sweep("appearance-ablation", data=scene, out=tmp_path / "out", dry_run=True)
    assert len(jobs) == 21 and set(jobs["status"]) == {"pending"}
    assert not (tmp_path / "out").exists()


def test_the_shipped_sweeps_name_what_exists(tmp_path):
    assert set(shipped_sweeps()) == {"appearance-ablation", "cross-time", "dl3dv-140"}
    for config in map(read_sweep, shipped_sweeps()):
        assert [spec.name for spec in config.specs()] == list(config.baselines)
        assert not any(resolve_protocol(name).holdout == name for name in config.holdouts[1:])
    with pytest.raises(UserError, match="--data"):
        sweep("dl3dv-140", out=tmp_path)


def test_settings_apply_to_the_baselines_that_have_them(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "scenes: here\nholdouts: winter\nbaselines: [splat-none, copy-nearest]\n"
        "settings: [{}, {sh_degree: 0}, {sh_degree: 0}]\n"
    )
    config = read_sweep(tmp_path / "s.yaml")
    assert config.scenes == (str(tmp_path / "here"),)
    assert [(spec.name, spec.variant) for spec in config.specs()] == [
        ("splat-none", ""),
        ("copy-nearest", ""),
        ("splat-none", "sh_degree=0"),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seeds": 3}, "seeds"),
        ({"holdout": "winter"}, "the keys are"),
        ({"holdouts": ["winter", "wintr"]}, "wintr"),
        ({"settings": {"levl": 1}}, "levl is no setting"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(scene, flat, tmp_path, keys, message):
    with pytest.raises(UserError, match=message):
        sweep(write_sweep(tmp_path / "s.yaml", flat, scene, **keys), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_failed_job_stays_visible_and_a_killed_one_runs_again(scene, flat, tmp_path):
    keys = {"holdouts": "winter", "seeds": [0], "settings": [{"level": -1}, {}]}
    config, out = write_sweep(tmp_path / "s.yaml", flat, scene, **keys), tmp_path / "out"
    (flat.log / "die").touch()
    done = CliRunner().invoke(app, ["sweep", str(config), "--out", str(out)])
    assert done.exit_code == 1 and "Failed: flat (level=-1)" in done.stdout
    assert not (flat.log / "die").exists()
    failed, fine = pd.read_csv(out / "jobs.csv").itertuples()
    assert "out of luck" in failed.error and fine.status == "scored"
    assert list(sweep(config, out=out, dry_run=True)["status"]) == ["failed", "scored"]


@given(cores=st.integers(1, 256), jobs=st.integers(1, 500))
def test_cores_are_used_but_never_oversubscribed(cores, jobs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
        slots = workers.local_slots("cpu", jobs, None)
    assert cores / 2 < sum(slot.threads for slot in slots[:jobs]) <= cores


def test_each_visible_gpu_gets_one_slot(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    slots = workers.local_slots("cuda", 12, None)
    assert [(slot.gpu, slot.gpu_id, slot.threads) for slot in slots] == [(0, "5", 8), (1, "3", 8)]


def test_a_cluster_that_is_not_there_is_named(scene, flat, tmp_path):
    pytest.importorskip("ray")
    config = write_sweep(tmp_path / "s.yaml", flat, scene)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # but it does not listen
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(UserError, match=f"Cannot reach a Ray cluster at {address}"):
            sweep(config, out=tmp_path / "out", ray=address)
