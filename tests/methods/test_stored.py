"""format-1/ holds a bundle, checkpoints and renders that every later release must reproduce."""

import json
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mappearance.bundle import read_bundle
from mappearance.methods.interface import Setup

STORED = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("name", ["splat-metadata", "splat-relight", "hashgrid-metadata"])
def test_a_checkpoint_of_format_1_renders_what_it_did(name):
    job = json.loads((STORED / name / "job.json").read_bytes())
    method = pkgutil.resolve_name(job["method"])(Setup(job["settings"], 0, "cpu", STORED / name))
    bundle = read_bundle(STORED / "bundle")
    method.load(bundle)
    renders = np.hstack([method.render(query) for query in bundle.queries])
    assert np.abs(255 * renders - np.array(Image.open(STORED / name / "renders.png"))).max() < 2


def test_training_needs_no_scene_or_scoring_library(tmp_path):
    for name in ("pycolmap", "pvlib", "lpips", "pandas", "cv2", "torchvision", "torchmetrics"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('blocked')")
    command = [sys.executable, "-m", "mappearance", "train", STORED / "bundle", "--steps", "3"]
    command += ["--baseline", "splat-relight", "--device", "cpu", "--out", tmp_path / "out"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    queries = read_bundle(STORED / "bundle").queries
    assert {path.stem for path in tmp_path.glob("out/renders/*.png")} == {q.id for q in queries}
