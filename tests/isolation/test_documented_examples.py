"""Runs docs/your-method.md on a tiny scene."""

import os
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import mappearance
from mappearance.bundle import read_bundle
from mappearance.cli.app import app
from mappearance.methods.registry import resolve_baseline
from mappearance.runs.request import kernel_cache
from tests.scenes import write_scene

PAGE = (Path(__file__).parents[2] / "docs" / "your-method.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))
KERNELS = kernel_cache()
ONE_RED_SPLAT = """#!/bin/sh
test -f "$1/sparse/0/images.bin" -a "$3" = 7000 || exit 1
{
  printf 'ply\\nformat ascii 1.0\\nelement vertex 1\\n'
  printf 'property float %s\\n' x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2
  printf 'property float rot_%s\\n' 0 1 2 3
  printf 'end_header\\n0 0 0 1.77 -2 -2 9 -1 -1 -1 1 0 0 0\\n'
} > "$5"
"""
SESSIONS = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("session", SESSIONS, ids=["class", "command", "renders"])
def test_each_way_ends_in_scores(tmp_path, monkeypatch, session):
    write_scene(tmp_path / "scene", sessions=3, views=4)
    for program, *words in map(shlex.split, session.splitlines()):
        if program == "mkdir":
            Path(*words).mkdir()
        elif program == "python":
            monkeypatch.setattr(sys, "argv", words)
            runpy.run_path(words[0])
        else:
            words += ["--data", "scene"] * ("--holdout" in words)
            words += ["--metrics", "psnr"] * (words[0] in ("eval", "score"))
            words += ["--device", "cpu"] * (words[0] != "split")
            assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    scores = pd.read_csv(next(tmp_path.glob("*-run/per_image.csv")))
    assert scores["psnr"].between(3, 40).sum() == 4


def test_a_commands_ply_is_rendered(tmp_path, bundle, launch, monkeypatch):
    (tmp_path / "opensplat").write_text(ONE_RED_SPLAT)
    (tmp_path / "opensplat").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(KERNELS))
    launch("opensplat.yaml")
    render = np.array(Image.open(bundle.parent / "job" / "renders" / "seen.png"))
    camera = read_bundle(bundle).queries[0].camera
    x, y, depth = camera.intrinsics @ camera.world_to_camera[:3, 3]
    assert render[int(y / depth), int(x / depth)] == pytest.approx((254, 0, 0), abs=3)
    assert not render[0, 0].any()


def test_an_entry_point_is_found_without_importing_it(tmp_path, monkeypatch):
    project = tomllib.loads(FILES["pyproject.toml"])["project"]
    [(group, points)] = project["entry-points"].items()
    record = tmp_path / "mean_colour-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    (record / "entry_points.txt").write_text("\n".join(lines))
    (tmp_path / "mean-colour.yaml").rename(tmp_path / "mean_colour.yaml")
    monkeypatch.syspath_prepend(tmp_path)
    assert "mean-colour" in mappearance.catalogue()["baselines"]
    assert resolve_baseline("mean-colour").settings == {"axis": "time_of_day"}
    assert [it.status for it in mappearance.check("mean-colour", device="cpu")[:2]] == ["ok"] * 2
    assert "mean_colour" not in sys.modules
