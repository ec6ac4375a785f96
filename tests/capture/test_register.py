import shutil

import numpy as np
import pandas as pd
import pycolmap
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from mappearance import UserError
from mappearance.capture import mapping
from mappearance.capture.checks import check, weak_joins, weak_links
from mappearance.capture.fitting import robust_similarity
from mappearance.capture.register import register
from mappearance.capture.shots import positions_of
from mappearance.capture.upright import Poses, placement
from mappearance.scene.load import load_scene
from tests.capture.helpers import pan, ring, shot, write_matched_scene
from tests.scenes import look_at


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    root = tmp_path_factory.mktemp("register") / "scene"
    routes = {"walk": ring(14), "orbit": ring(8, 35, 25), "elsewhere": ring(20)[:4]}
    hloc, truth = write_matched_scene(root, routes, strangers=["elsewhere"])
    return root, hloc, truth, register(root, hloc=hloc, threads=1)


def errors(result, truth):
    posed = result.images[result.images["registered"]]
    offsets = posed[["x", "y", "z"]].to_numpy() - [truth[name] for name in posed["image"]]
    return np.linalg.norm(offsets - offsets.mean(axis=0), axis=1)


def test_imported_matches_give_a_model_in_metres_facing_north(solved):
    root, _, truth, result = solved
    assert result.in_metres and errors(result, truth).max() < 0.2
    assert result.images["gps_error"].max() < 0.2
    assert set(load_scene(root).photos) == {name for name in truth if "elsewhere" not in name}


def test_a_sequence_that_will_not_join_is_named_and_the_rest_is_kept(solved):
    result = solved[3]
    [warning] = result.warnings
    assert "elsewhere (4 images) did not join" in warning
    counts = result.summary.set_index(["axis", "value"])[["images", "registered"]]
    assert list(counts.loc["elevation", "ground"]) == [18, 14]


def test_a_second_run_matches_and_solves_nothing(solved, monkeypatch):
    root, hloc, _, first = solved
    monkeypatch.delattr(mapping, "_run_mapper")
    monkeypatch.delattr(mapping, "solve_guided")
    monkeypatch.delattr(pycolmap, "match_image_pairs")
    pd.testing.assert_frame_equal(register(root, hloc=hloc, threads=1).images, first.images)


def test_without_heights_the_cameras_themselves_say_which_way_is_up(solved, tmp_path):
    root, hloc, truth, _ = solved
    copy = shutil.copytree(root, tmp_path / "copy")
    table = pd.read_csv(copy / "metadata.csv").drop(columns="height")
    table.to_csv(copy / "metadata.csv", index=False)
    result = register(copy, hloc=hloc, threads=1)
    assert result.in_metres and errors(result, truth).max() < 0.5

    table.assign(latitude=39.33, longitude=-76.62).to_csv(copy / "metadata.csv", index=False)
    result = register(copy, hloc=hloc, threads=1)
    assert not result.in_metres and result.images["gps_error"].isna().all()


@pytest.mark.parametrize(
    ("centres", "sight"),
    [
        ([(x, 0.1 * x, 0) for x in range(0, 100, 10)], (1, 0.1, 0)),
        ([(x, y, 0) for x in range(0, 60, 20) for y in range(0, 60, 20)], (0, 1e-3, -1)),
        ([(0, y, 0) for y in range(0, 100, 10)], (0, 1e-4, -1)),
    ],
    ids=["a straight street", "a survey that looks straight down", "one line of such a survey"],
)
def test_cameras_that_all_face_one_way_still_come_out_upright(centres, sight):
    centres, turn = np.array(centres, float), Rotation.random(rng=3).as_matrix()
    rotations = np.array([look_at(centre, centre + sight)[:3, :3] for centre in centres])
    poses = Poses(0.2 * centres @ turn.T, rotations @ turn.T)
    move, in_metres = placement(poses, centres * (1, 1, np.nan))
    assert in_metres and move.scale == pytest.approx(5)
    assert move.rotation.matrix() @ turn == pytest.approx(np.eye(3), abs=1e-3)


def test_poses_from_elsewhere_are_never_lost(solved, tmp_path):
    root, hloc, *_ = solved
    copy = shutil.copytree(root, tmp_path / "copy")
    (copy / "sparse" / "0" / "project.ini").write_text("the user's own run")
    with pytest.raises(UserError, match="--replace"):
        register(copy, hloc=hloc)
    register(copy, hloc=hloc, replace=True, threads=1)
    assert len(list(copy.glob("capture/replaced/*/0/project.ini"))) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": "orb"}, "Choose from: sift"),
        ({"matcher": "aliked_lightglue"}, "cannot read sift"),
        ({"pairs": "some"}, "exhaustive"),
    ],
)
def test_bad_settings_name_the_choices(solved, settings, message):
    with pytest.raises(UserError, match=message):
        register(solved[0], **settings)


def test_images_with_nothing_in_common_are_refused_with_a_remedy(tmp_path):
    (tmp_path / "images").mkdir()
    for seed in range(3):
        Image.fromarray(pan(1, seed=seed)[0]).save(tmp_path / "images" / f"{seed}.png")
    Image.new("RGB", (96, 64)).save(tmp_path / "images" / "black.png")
    with pytest.raises(UserError, match="0 of 6 pairs match"):
        register(tmp_path, pairs="exhaustive", threads=2)
    assert not (tmp_path / "sparse").exists()


def test_frames_that_share_too_few_points_are_named(solved):
    model = pycolmap.Reconstruction(solved[0] / "sparse" / "0")
    near, opposite = ([shot(f"walk/frame {i:02}.png", "walk") for i in (0, n)] for n in (1, 7))
    assert not list(weak_links(near, model))
    assert "weakly linked before walk/frame 07.png" in next(weak_links(opposite, model))


def test_a_sequence_that_few_points_join_is_named(solved):
    model = pycolmap.Reconstruction(solved[0] / "sparse" / "0")
    walk = [shot(f"walk/frame {i:02}.png", "walk") for i in (0, 1)]
    near, opposite = ([shot(f"orbit/frame {i:02}.png", "orbit")] for i in (0, 4))
    assert not list(weak_joins(walk + near, model))
    assert "Few points join orbit to" in next(weak_joins(walk + opposite, model))


@pytest.mark.parametrize("mapper", ["global", "incremental"])
def test_colmaps_own_mappers_give_the_same_poses(solved, tmp_path, mapper):
    root, hloc, truth, _ = solved
    result = register(shutil.copytree(root, tmp_path / "copy"), hloc=hloc, mapper=mapper, threads=1)
    assert result.images["registered"].sum() == 22 and errors(result, truth).max() < 0.2


def shifted_fixes(scene, tmp_path, rows, metres):
    root, hloc, truth, *_ = scene
    copy = shutil.copytree(root, tmp_path / "copy")
    table = pd.read_csv(copy / "metadata.csv")
    table.loc[rows, ["latitude", "longitude"]] += np.divide(metres, (111_023, 86_228))
    table.to_csv(copy / "metadata.csv", index=False)
    result = register(copy, hloc=hloc, threads=1)
    posed = result.images[result.images["registered"]]
    found, true = posed[[*"xyz"]].to_numpy(), np.array([truth[name] for name in posed["image"]])
    return result, np.linalg.norm(robust_similarity(found, true)[0] * found - true, axis=1)


def test_the_points_set_the_spacing_along_a_straight_track(tmp_path):
    track = np.linspace((-22, -17, 2), (22, -17, 2), 24)
    scene = tmp_path / "scene", *write_matched_scene(tmp_path / "scene", {"street": track})
    misses = shifted_fixes(
        scene, tmp_path, range(24), np.random.default_rng(0).normal(0, 5, (24, 2))
    )[1]
    assert len(misses) == 24 and misses.max() < 0.3


def test_a_wild_fix_neither_moves_nor_loses_a_camera(solved, tmp_path):
    result, misses = shifted_fixes(solved, tmp_path, [3], [40, -30])
    assert len(misses) == 22 and misses.max() < 0.2
    assert "walk/frame 03.png" in " ".join(result.warnings)


@pytest.mark.parametrize("metres", [8, 60])
def test_the_images_have_the_last_word_over_bad_fixes(solved, tmp_path, metres):
    noise = np.random.default_rng(metres).normal(0, metres, (22, 2))
    misses = shifted_fixes(solved, tmp_path, range(22), noise)[1]
    assert len(misses) == 22 and misses.max() < 0.3


def warnings_for(move):
    truth = ring(24)
    shots = [shot(f"{i:02}", "walk", i, centre) for i, centre in enumerate(truth)]
    centres = move(positions_of(shots))
    rotations = np.array([look_at(centre)[:3, :3] for centre in centres])
    return " ".join(check(shots, Poses(centres, rotations), in_metres=True))


def test_folds_jumps_and_disagreement_with_gps_are_told_apart():
    assert not warnings_for(lambda centres: centres)
    folded = warnings_for(lambda centres: np.vstack([centres[:15], centres[15:] * (-1, -1, 1)]))
    assert "walk may be folded" in folded and "9 cameras disagree with their GPS" in folded
    jumped = warnings_for(lambda centres: np.vstack([centres[:23], centres[23:] * 3]))
    assert "walk jumps at 23" in jumped and "folded" not in jumped


def test_real_photographs_register_with_our_own_features(real_data, tmp_path):
    (tmp_path / "images").mkdir()
    for path in sorted((real_data / "photos" / "phone-tree").iterdir())[:4]:
        shutil.copy(path, tmp_path / "images")
    result = register(tmp_path, pairs="exhaustive", max_side=400, threads=1)
    assert result.images["registered"].all()
