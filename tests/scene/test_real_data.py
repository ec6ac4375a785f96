import json
import shutil

import numpy as np
import pytest

from mappearance.errors import UserError
from mappearance.scene.lens import rays
from mappearance.scene.load import ReadOptions, load_scene
from mappearance.scene.scene_labels import read_scene_labels
from tests.scene.helpers import noise, said, save, surveyed


@pytest.mark.parametrize(
    ("name", "images", "sessions"),
    [("forecourt", 83, 5), ("lizard", 49, 4), ("figurine", 75, 3), ("fox", 50, 1)],
)
def test_posed_scenes(real_data, name, images, sessions):
    scene = load_scene(real_data / name)
    assert (len(scene.photos), scene.conditions["session"].nunique()) == (images, sessions)
    assert set(scene.conditions["timestamp"]) == {"unknown"}  # figurine has edit times only
    assert (scene.read_tracks() is None) == (name == "lizard")


@pytest.mark.parametrize("layout", ["colmap", "transforms"])
def test_fox_s_tracks_lie_on_the_epipolar_lines_of_either_layout(real_data, layout):
    scene = load_scene(real_data / "fox", ReadOptions(layout=layout))
    assert said(scene, "17 of the 67 poses") == (layout == "transforms")
    tracks = scene.read_tracks()
    rows = [np.flatnonzero(tracks.photo == photo) for photo in (0, 8)]
    _, *shared = np.intersect1d(*(tracks.point[row] for row in rows), return_indices=True)
    directions, centres = [], []
    for index, row, common in zip((0, 8), rows, shared, strict=True):
        photo = scene.photos[tracks.names[index]]
        to_world, xy = (
            np.linalg.inv(photo.world_to_camera),
            rays(photo.lens, tracks.xy[row[common]]),
        )
        directions.append(np.column_stack([xy, np.ones(len(xy))]) @ to_world[:3, :3].T)
        centres.append(to_world[:3, 3])
    normals = np.cross(directions[0], centres[1] - centres[0])
    radians = np.abs((normals * directions[1]).sum(1)) / np.linalg.norm(normals, axis=1)
    assert len(radians) > 50
    assert np.median(radians) * 690 < 1  # pixels


@pytest.mark.parametrize(
    ("name", "first", "elevation"),
    [
        ("drone-beach", "2016-06-23T16:31:59-05:00", "low"),
        ("street-walk", "2014-06-07T12:24:05.656000+02:00", "unknown"),
        ("phone-tree", "2017-07-18T15:31:30-07:00", "unknown"),
    ],
)
def test_unposed_photographs(real_data, name, first, elevation):
    images = surveyed(real_data / "photos" / name).conditions
    assert images["timestamp"].iloc[0] == first
    labels = images[["season", "time_of_day", "elevation", "session"]].drop_duplicates()
    assert labels.to_numpy().tolist() == [["summer", "day", elevation, first[:10]]]
    with pytest.raises(UserError, match="mappear register"):
        load_scene(real_data / "photos" / name)


def test_nerfstudio_s_own_file(real_data, tmp_path):
    with pytest.raises(UserError, match="has no photographs"):
        load_scene(real_data / "formats/nerfstudio")
    shutil.copyfile(real_data / "formats/nerfstudio/transforms.json", tmp_path / "transforms.json")
    frame = json.loads((tmp_path / "transforms.json").read_text())["frames"][0]
    save(tmp_path / frame["file_path"], noise())
    [photo] = load_scene(tmp_path).photos.values()
    to_world = np.linalg.inv(photo.world_to_camera) * (1, -1, -1, 1)
    assert to_world == pytest.approx(np.array(frame["transform_matrix"]))


def test_every_spelling_of_dl3dv_s_labels(real_data):
    folder = real_data / "formats/dl3dv"
    hashes = [row[:64] for row in (folder / "scene_labels.csv").read_text().splitlines()[1:]]
    labels = [read_scene_labels(folder / name) for name in hashes]
    assert {scene.get("environment") for scene in labels} == {"indoor", "outdoor", None}
    assert {scene.get("transparency") for scene in labels} == {"less", "more", None}
    assert sum(scene.get("reflection") == "more" for scene in labels) == 54
