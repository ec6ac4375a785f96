from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mappearance.camera import Camera
from mappearance.protocol import points
from mappearance.protocol.points import Sightings, triangulate
from mappearance.protocol.write_bundle import make_points
from mappearance.scene.lens import project
from mappearance.scene.model import Lens, Photo, Tracks
from mappearance.scene.prepare import Sizing, prepare
from tests.protocol.tables import scene_of
from tests.scenes import look_at

ORIGIN = np.zeros(3)
CENTRES = [(80, 0, 20), (60, 50, 30), (0, 80, 20), (-50, 60, 40), (70, -40, 25)]


def sight(positions, poses):
    local = np.concatenate([positions @ pose[:3, :3].T + pose[:3, 3] for pose in poses])
    view, point = np.indices((len(poses), len(positions))).reshape(2, -1)
    return Sightings(point, view, local[:, :2] / local[:, 2:])


def place(sightings, poses):
    cameras = [Camera(1, 1, 1, 1, 0, 0, pose) for pose in poses]
    return triangulate(sightings, cameras, np.full(len(poses), 0.005))


def bundle_points(root, pictures, poses, lens, tracks, train, mask=None):
    photos = {}
    for name, pixels, pose in zip("abcde", pictures, poses, strict=False):
        Image.fromarray(pixels).save(root / f"{name}.png")
        photos[name] = Photo(name, root / f"{name}.png", lens, pose, mask if name == "a" else None)
    scene = replace(scene_of([{"image": "a"}]), photos=photos, read_tracks=lambda: tracks)
    images = prepare([photos[name] for name in train], Sizing(480))
    return safetensors.numpy.load(make_points(scene, images, ORIGIN))


@given(st.integers(0, 10_000), st.integers(3, 200))
def test_triangulation_recovers_points_in_any_order_and_in_parts(seed, rows_at_once):
    rng = np.random.default_rng(seed)
    truth, poses = rng.normal(0, 8, (12, 3)), [look_at(np.array(c)) for c in CENTRES]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(points, "ROWS_AT_ONCE", rows_at_once)
        found, kept = place(sight(truth, poses)[rng.permutation(60)], poses)
    assert np.allclose(found, truth, atol=1e-6)
    assert np.array_equal(kept.point, np.arange(12).repeat(5))


def test_a_wrong_sighting_is_dropped_and_does_not_move_its_point():
    truth, poses = np.array([[1.0, 2, 3]]), [look_at(np.array(c)) for c in CENTRES]
    sightings = sight(truth, poses)
    sightings.xy[2] += 0.1
    found, kept = place(sightings, poses)
    assert np.allclose(found, truth, atol=1e-3)
    assert list(kept.view) == [0, 1, 3, 4]


@pytest.mark.parametrize(
    ("second", "point"),
    [((80, 0, 20), (0, 0, 0)), ((80, 1, 20), (0, 0, 0)), ((80, 30, 20), (200, 10, 20))],
    ids=["one pose", "narrow angle", "behind"],
)
def test_a_point_that_cannot_be_placed_is_dropped(second, point):
    poses = [look_at(np.array(centre)) for centre in ((80, 0, 20), second)]
    assert len(place(sight(np.array([point], float), poses), poses)[0]) == 0


@pytest.mark.parametrize(("masked", "grey"), [(False, 110), (True, 120)])
def test_test_images_neither_place_nor_colour_a_point(tmp_path, masked, grey):
    lens = Lens("SIMPLE_RADIAL", 64, 48, (60, 30, 26, 0.2))
    truth = np.array([[0, 0, 8], [5, 0, 8], [-6, 9, 14.0]])
    poses = [look_at(np.array(centre)) for centre in CENTRES[:4]]
    colours = [(100,) * 3, (120,) * 3, (255, 0, 255), (255, 0, 255)]
    # Seen by: the two test views; one of each; both training views and a test view.
    seen = sight(truth, poses)[np.array([6, 9, 1, 7, 2, 5, 8])]
    xy = project(lens, seen.xy) + 2.0 * (seen.view >= 2)[:, None]
    Image.fromarray(np.tile(np.arange(64) < 3, (48, 1))).save(tmp_path / "mask.png")
    found = bundle_points(
        tmp_path,
        [np.full((48, 64, 3), colour, np.uint8) for colour in colours],
        poses,
        lens,
        Tracks(seen.point, seen.view, xy, tuple("abcd")),
        train="ab",
        mask=tmp_path / "mask.png" if masked else None,
    )
    assert np.allclose(found["positions"], truth[2:], atol=1e-4)
    assert found["colours"].tolist() == [[grey] * 3]


def test_without_tracks_features_are_matched_the_same_way_each_time(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
    wall = np.array(Image.fromarray(noise).resize((200, 120), Image.Resampling.BICUBIC))
    poses = [np.eye(4) for _ in range(3)]
    for step, pose in enumerate(poses):
        pose[0, 3] = -step  # 20 pixels a step, for a wall 5 away at a focal length of 100
    pictures = [wall[:, 20 * step : 20 * step + 160] for step in range(3)]
    found = []
    for cache in ("one", "two", "two"):
        monkeypatch.setenv("MAPPEAR_CACHE", str(tmp_path / cache))
        lens = Lens("PINHOLE", 160, 120, (100, 100, 80, 60))
        found.append(bundle_points(tmp_path, pictures, poses, lens, None, "abc")["positions"])
    assert len(found[0]) > 100
    assert np.quantile(np.abs(found[0][:, 2] - 5), 0.95) < 0.05
    assert all(np.array_equal(found[0], again) for again in found[1:])
