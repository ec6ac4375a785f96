import shutil

import numpy as np
import pandas as pd
import pycolmap
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mappearance import UserError
from mappearance.capture import align as module
from mappearance.capture.align import align
from mappearance.capture.fitting import robust_similarity
from mappearance.scene.load import load_scene
from tests.scenes import SESSIONS, write_scene


def centres(root):
    poses = {name: photo.world_to_camera for name, photo in load_scene(root).photos.items()}
    return {name: -pose[:3, :3].T @ pose[:3, 3] for name, pose in poses.items()}


def edit_model(root, change):
    model = pycolmap.Reconstruction(root / "sparse" / "0")
    change(model)
    model.write(root / "sparse" / "0")


def put(image, centre):
    rotation = image.cam_from_world().rotation
    image.frame.rig_from_world = pycolmap.Rigid3d(rotation, -(rotation * np.array(centre, float)))


@pytest.fixture
def site(tmp_path):
    """The anchor has three sessions. Each building has two of them, in a frame of its own."""
    anchor = write_scene(tmp_path / "anchor", sessions=3)
    for seed, name in enumerate(("hall", "library"), 1):
        root = shutil.copytree(anchor, tmp_path / name)
        shutil.rmtree(root / "images" / SESSIONS[seed].name)
        turn = pycolmap.Rotation3d(Rotation.random(rng=seed).as_matrix())
        move = pycolmap.Sim3d(0.1 * seed, turn, np.array([5.0, -3, seed]))
        edit_model(root, lambda model, move=move: model.transform(move))
    return anchor, [tmp_path / "hall", tmp_path / "library"], tmp_path / "merged"


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.integers(0, 8))
def test_the_similarity_ignores_a_wrong_minority(seed, wrong):
    rng = np.random.default_rng(seed)
    source = rng.normal(size=(20, 3))
    target = 7 * Rotation.random(rng=seed).apply(source) + (-2850430, 4651865, 3292932)
    noisy = target + rng.normal(0, 0.01, target.shape)
    noisy[:wrong] += rng.choice([-5, 5], (wrong, 3))
    move, inliers = robust_similarity(source, noisy)
    assert not inliers[:wrong].any()
    assert np.abs(move * source - target).max() < 0.05


def test_buildings_move_into_the_anchor_despite_a_wrong_camera(site):
    anchor, buildings, out = site
    truth = centres(anchor)
    edit_model(anchor, lambda model: put(model.image(2), (500, 0, 0)))
    result = align(buildings, anchor, out)

    merged = centres(out)
    assert merged.keys() == truth.keys()  # the shared session once
    assert max(np.linalg.norm(merged[name] - truth[name]) for name in truth) < 1e-6
    assert list(result.buildings["scale"]) == pytest.approx([10, 5])
    assert set(result.residuals.query("residual > 1 and not inlier")["image"]) == {
        "summer_day/001.png"
    }
    scene = load_scene(out)
    assert set(scene.read_tracks().names) == set(truth)
    others = ["timestamp", "session", "sequence", "weather", "height"]
    pd.testing.assert_frame_equal(scene.conditions[others], load_scene(anchor).conditions[others])
    assert set(scene.conditions["building"]) == {"hall", "library"}


def test_different_images_of_one_name_both_survive(site):
    anchor, buildings, out = site
    folder = buildings[0] / "images" / "summer_day"
    (folder / "000.png").write_bytes((folder / "000.png").read_bytes() + b"\0")
    align(buildings, anchor, out)
    assert {"hall/summer_day/000.png", "library/summer_day/000.png"} <= centres(out).keys()


def test_an_expression_chooses_the_images_of_the_anchor(site, monkeypatch, tmp_path):
    anchor, buildings, out = site
    chosen = []

    def solve(shots, work, options):
        chosen.extend(shot.name for shot in shots)
        return pycolmap.Reconstruction(anchor / "sparse" / "0"), True, []

    monkeypatch.setenv("MAPPEAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(module, "solve_and_check", solve)
    with pytest.raises(UserError, match="No image matches"):
        align(buildings, "autumn", out)
    align(buildings, "summer&height>=60", out)
    assert chosen == [f"summer_day/00{view}.png" for view in range(4, 8)]


def on_a_vertical_line(model):
    for index, image in enumerate(model.images.values()):
        put(image, (0.1 * (index % 2), 0, 5 * index))


def all_but_two_renamed(model):
    for image_id in range(3, model.num_images() + 1):
        model.image(image_id).name += ".other"


def shuffled(model):
    for image in model.images.values():
        put(image, np.random.default_rng(image.image_id).normal(size=3))


@pytest.mark.parametrize(
    ("change", "message"),
    [(on_a_vertical_line, "collinear"), (all_but_two_renamed, "has 2 "), (shuffled, "disagree")],
)
def test_anchors_that_cannot_fix_the_similarity_are_refused(site, change, message):
    anchor, buildings, out = site
    edit_model(anchor, change)
    with pytest.raises(UserError, match=message):
        align(buildings, anchor, out)
    assert not out.exists()
