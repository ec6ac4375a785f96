"""The promises of a whole evaluation, with real splats and a few steps."""

import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from mappearance import evaluate
from mappearance.bundle import read_bundle
from mappearance.runs.results import read_results
from tests.runs.helpers import hashes, mappear, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")
STEPS = 40
SETTINGS = ["checkpoint_seconds=0", "max_splats=500"]


def splats(scene, out, baseline="splat-metadata"):
    options = {"steps": STEPS, "overrides": SETTINGS, "metrics": "psnr"}
    return evaluate("winter-night", data=scene, baseline=baseline, out=out, **options)


@pytest.fixture(scope="module")
def reference(scene, compiled_kernels, tmp_path_factory):
    return splats(scene, tmp_path_factory.mktemp("reference"))


def test_noise_in_place_of_the_test_photographs_changes_no_render(reference, scene, tmp_path):
    noisy, rng = shutil.copytree(scene, tmp_path / "tiny"), np.random.default_rng(0)
    for name in reference.per_image["image"]:
        Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8)).save(noisy / "images" / name)
    results = splats(noisy, tmp_path / "run")
    assert hashes(results) == hashes(reference)
    assert (results.per_image["psnr"] != reference.per_image["psnr"]).all()


def test_a_scene_far_from_the_origin_gets_the_same_scores(reference, scene, tmp_path):
    model = shutil.copytree(scene, tmp_path / "tiny") / "sparse/0/images.txt"
    lines = [line.split() for line in model.read_text().splitlines()]
    for line in lines[::2]:
        rotation = Rotation.from_quat(np.array(line[1:5], float), scalar_first=True)
        line[5:8] = np.array(line[5:8], float) - rotation.apply((-2850430, 4651865, 3292932))
    model.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    results = splats(tmp_path / "tiny", tmp_path / "run")
    assert results.folds[0].split["x"].max() < -2e6
    near, far = (read_bundle(run.folder / "bundle") for run in (reference, results))
    assert np.abs(near.points()[0] - far.points()[0]).max() < 1e-5
    for a, b in zip(near.train, far.train, strict=True):
        assert np.abs(a.camera.world_to_camera - b.camera.world_to_camera).max() < 1e-7
    # The shifted file itself rounds poses by a nanometre, which training amplifies.
    assert np.abs(results.per_image["psnr"] - reference.per_image["psnr"]).max() < 0.05


def test_a_run_killed_at_several_points_ends_like_an_uninterrupted_one(reference, scene, tmp_path):
    out = tmp_path / "run"
    arguments = ["eval", "--holdout", "winter-night", "--data", scene, "--out", out]
    arguments += ["--baseline", "splat-metadata", "--steps", STEPS, "--metrics", "psnr"]
    arguments += [word for setting in SETTINGS for word in ("--set", setting)]
    for moment in (".split.lock", "*/seed0/checkpoint.safetensors", "*/seed0/renders"):
        with mappear(*arguments) as process:
            wait_until(lambda moment=moment: any(out.glob(moment)), process)
        assert not (out / "run.json").exists() or read_results(out).unfinished
    results = splats(scene, out)
    assert hashes(results) == hashes(reference)
    assert results.per_image.equals(reference.per_image)
    assert not list(out.rglob(".partial-*"))


def test_mean_and_nearest_train_once(scene, tmp_path):
    results = splats(scene, tmp_path, ["splat-mean", "splat-nearest"])
    mean, nearest = results.folds[0].record.jobs
    assert mean.train_seconds == nearest.train_seconds > 0
    assert mean.renders != nearest.renders
