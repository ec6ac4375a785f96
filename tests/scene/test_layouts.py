import json
import shutil

import numpy as np
import pycolmap
import pytest
from scipy.spatial.transform import Rotation

from mappearance.errors import UserError
from mappearance.scene.layouts.colmap_files import read_points
from mappearance.scene.load import ReadOptions, find_scenes, load_scene
from mappearance.scene.prepare import Sizing, camera_of
from tests.scene.helpers import noise, posed, prepared, said, save, write_model
from tests.scenes import look_at, write_scene

POSE = look_at(np.array([30.0, -40, 20]))
OPENGL = (np.linalg.inv(POSE) * (1, -1, -1, 1)).tolist()
INTRINSICS = {"w": 256, "h": 192, "fl_x": 200, "fl_y": 204, "cx": 120, "cy": 100}


def write_transforms(path, names, **shared):
    frames = [{"file_path": name, "transform_matrix": OPENGL} for name in names]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"frames": frames} | shared))


def to_binary(root):
    model = pycolmap.Reconstruction(root / "sparse/0")
    for path in (root / "sparse/0").iterdir():
        path.unlink()
    model.write_binary(root / "sparse/0")


@pytest.mark.parametrize("binary", [False, True])
def test_a_model_reads_as_pycolmap_reads_it(tmp_path, binary):
    write_scene(tmp_path, sessions=1)
    if binary:
        to_binary(tmp_path)
    model, scene = pycolmap.Reconstruction(tmp_path / "sparse/0"), load_scene(tmp_path)
    tracks = scene.read_tracks()
    for image in model.images.values():
        pose = scene.photos[image.name].world_to_camera
        assert pose[:3] == pytest.approx(image.cam_from_world().matrix())
        rows = tracks.photo == tracks.names.index(image.name)
        assert tracks.point[rows].tolist() == [point.point3D_id for point in image.points2D]
        assert tracks.xy[rows] == pytest.approx(np.array([point.xy for point in image.points2D]))
    expected = sum(point.xyz for point in model.points3D.values())
    assert read_points(tmp_path / "sparse/0").sum(0) == pytest.approx(expected)


@pytest.mark.parametrize("place", ["sparse", "sparse/2", "colmap/sparse/0", "dense/sparse"])
def test_a_model_is_found_in_each_usual_place(tmp_path, place):
    save(tmp_path / "images/a.png")
    write_model(tmp_path / place, ["a.png"])
    assert list(load_scene(tmp_path).photos) == ["a.png"]


def test_the_largest_model_wins(tmp_path):
    posed(tmp_path, ["a.png", "b.png", "c.png"])
    (tmp_path / "sparse/0").rename(tmp_path / "sparse/1")
    write_model(tmp_path / "sparse/0", ["a.png", "b.png"])
    scene = load_scene(tmp_path)
    assert len(scene.photos) == 3
    assert said(scene, "several COLMAP models", "2 images")


def test_names_from_another_system_find_their_files(tmp_path):
    for name in ("s/a.JPG", "b.png", ".hidden.png", "._b.png"):
        save(tmp_path / "images" / name)
    (tmp_path / "images/s/loop").symlink_to(tmp_path / "images")
    save(tmp_path / "outside.png")
    write_model(tmp_path / "sparse/0", ["s\\a.jpg", "b.jpg", "../outside.png"])
    scene = load_scene(tmp_path)
    assert list(scene.conditions.index) == list(scene.photos) == ["b.png", "s/a.JPG"]
    assert said(scene, "1 of the 3 poses", "../outside.png")


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "cameras.txt", "images.txt"])
def test_a_damaged_model_is_named(tmp_path, name):
    write_scene(tmp_path, sessions=1, views=2)
    if name.endswith(".bin"):
        to_binary(tmp_path)
    path = tmp_path / "sparse/0" / name
    whole = path.read_bytes()
    cuts = [0, 5, 20] + [75, len(whole) - 1][name == "cameras.bin" :] * name.endswith(".bin")
    for damaged in [whole[:cut] for cut in cuts] + [b"\xff" * len(whole), noise().tobytes()]:
        path.write_bytes(damaged)
        with pytest.raises(UserError, match=f"Cannot read .*{name}"):
            load_scene(tmp_path)


def test_poses_far_from_the_origin_keep_their_precision(tmp_path):
    centres = np.array([(0, 0, 0), (0.001, 0, 0)]) + np.array((-2850430, 4651865, 3292932))
    one, other = prepared(posed(tmp_path, ["a.png", "b.png"], centres=centres))
    assert other.camera.centre - one.camera.centre == pytest.approx((0.001, 0, 0), abs=1e-8)


def test_nerfstudio(tmp_path):
    for name in "abc":
        save(tmp_path / f"images/{name}.png")
    save(tmp_path / "m/first.png", np.eye(48, 64, dtype=np.uint8))
    write_model(tmp_path / "colmap/sparse/0", ["a.png"])
    path = tmp_path / "transforms.json"
    lists = {"train_filenames": ["images/a.png"], "test_filenames": ["./images/b.png"]}
    names = ["./images/a.png", "images\\b.png", "/old/disk/images/c.png", "images/gone.png"]
    turn = {"applied_transform": [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0]]}
    write_transforms(path, names, **INTRINSICS, **lists, **turn, k1=0.1)
    content = json.loads(path.read_text())
    content["frames"][0] |= {"mask_path": "m/first.png", "k3": 0.01}
    content["frames"][1] |= {"fl_x": 300, "camera_model": "OPENCV_FISHEYE"}
    path.write_text(json.dumps(content))

    scene = load_scene(tmp_path)
    a, b, c = scene.photos.values()
    assert scene.layout == "transforms"
    assert c.world_to_camera == pytest.approx(POSE)
    assert a.lens.params == (200, 204, 120, 100, 0.1, 0, 0, 0, 0.01, 0, 0, 0)
    assert (b.lens.model, b.lens.params[0]) == ("OPENCV_FISHEYE", 300)
    assert a.mask_path.name == "first.png"
    assert scene.own_split == {"a.png": "train", "b.png": "test"}
    assert said(scene, "1 of the 4 poses", "gone.png")
    assert said(scene, "read as transforms", "--layout colmap")
    assert list(load_scene(tmp_path, ReadOptions(layout="colmap")).photos) == ["a.png"]


def test_blender(tmp_path):
    for split in ("train", "val", "test"):
        save(tmp_path / split / "r_0.png")
        save(tmp_path / split / "r_0_depth.png")
        path = tmp_path / f"transforms_{split}.json"
        write_transforms(path, [f"./{split}/r_0"], camera_angle_x=np.pi / 2)
    scene = load_scene(tmp_path)
    assert scene.own_split == {f"{split}/r_0.png": split for split in ("train", "val", "test")}
    assert scene.photos["val/r_0.png"].lens.params[:4] == pytest.approx((32, 32, 32, 24))
    assert not scene.faults


@pytest.mark.parametrize(
    "text",
    [
        '{"frames": [',
        "[]",
        '{"frames": 3}',
        '{"frames": [{"file_path": 1}]}',
        json.dumps({"frames": [{"file_path": "images/a.png", "transform_matrix": OPENGL}]}),
        json.dumps(INTRINSICS | {"frames": [{"file_path": "images/a.png"}]}),
        *(
            json.dumps(INTRINSICS | {"frames": [{"file_path": "images/a.png"} | frame]})
            for frame in (
                {"transform_matrix": np.diag([1, 1, -1, 1]).tolist()},
                {"transform_matrix": [[float("nan")] * 4] * 4},
                {"transform_matrix": OPENGL, "camera_model": "EQUIRECTANGULAR"},
                {"transform_matrix": OPENGL, "mask_path": "../elsewhere.png"},
                {"transform_matrix": OPENGL, "fl_x": "wide"},
            )
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_a_damaged_transforms_file_is_named(tmp_path, text):
    save(tmp_path / "images/a.png")
    (tmp_path / "transforms.json").write_text(text)
    with pytest.raises(UserError, match=r"transforms\.json"):
        load_scene(tmp_path)


def test_dl3dv(tmp_path):
    first, second, unposed = (tmp_path / (letter * 64) / "nerfstudio" for letter in "abc")
    for folder in (first, second, unposed):
        save(folder / "images_4/frame_00001.png")
        save(folder / "images_4/frame_00002.png")
        save(folder / "images_2/frame_00001.png", noise((128, 96)))
    write_transforms(first / "transforms.json", ["images/frame_00001.png"], **INTRINSICS)
    write_transforms(second / "transforms.json", ["images/frame_00001.jpg"], **INTRINSICS)
    (tmp_path / "benchmark-meta.csv").write_text(
        f"hash,a,b,c,d\n{'a' * 64},unbd,abs-nonreflection,somehow transparent,nlight\n"
    )
    assert [root.name[0] for root in find_scenes(tmp_path)] == ["a", "b", "c"]
    with pytest.raises(UserError, match="holds 3 scenes"):
        load_scene(tmp_path)
    with pytest.raises(UserError, match=r"No image .* has a pose"):
        load_scene(unposed.parent)

    for root in (first, first.parent):
        scene = load_scene(root)
        assert (scene.layout, scene.name) == ("dl3dv", "a" * 64)
        assert scene.unregistered == ("frame_00002.png",)
        labels = {"reflection": "less", "transparency": "more", "lighting": "nlight"}
        assert scene.labels == labels | {"environment": "outdoor"}
    [photo] = load_scene(second.parent).photos.values()
    camera = camera_of(photo, Sizing(480, 4))
    assert (camera.width, camera.fx, camera.cy) == (64, 50, 25)
    assert camera_of(photo, Sizing(480, 8)).width == 32
    with pytest.raises(UserError, match="--downscale 4 or more"):
        camera_of(photo, Sizing(480, 2))

    save(second / "images_4/frame_00001.png", noise((32, 24)))
    assert said(load_scene(second), "images_4 holds images at 1/8")
    assert prepared(second, downscale=4)[0].camera.fx == 25


def test_photo_tourism(tmp_path):
    posed(tmp_path / "dense", ["a.jpg", "b.jpg", "c.jpg"])
    save(tmp_path / "images/a.jpg", noise((10, 30)))
    rows = "filename id split dataset\na.jpg 12 test gate\nb.jpg 10 train gate\nc.jpg  test gate\n"
    (tmp_path / "gate.tsv").write_text(rows.replace(" ", "\t"))
    scene = load_scene(tmp_path)
    assert (scene.layout, scene.faults) == ("phototourism", ())
    assert scene.own_split == {"a.jpg": "test", "b.jpg": "train"}


def test_wat_has_a_session_for_each_folder(tmp_path):
    posed(tmp_path, ["day1/0.png", "day1/1.png", "day2/0.png"])
    assert list(load_scene(tmp_path).conditions["session"]) == ["day1", "day1", "day2"]
    (tmp_path / "metadata.csv").write_text("image,weather\n*,clear\n")
    scene = load_scene(tmp_path, ReadOptions(layout="wat"))
    assert list(scene.conditions["session"]) == ["day1", "day1", "day2"]


def test_nerf_osr(tmp_path):
    stems = {"train": "25-08_19_30_IMG_0421", "test": "01-09_14_00_IMG_0007"}
    k = np.array([[50, 0, 30, 0], [0, 51, 20, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    for split, stem in stems.items():
        save(tmp_path / "final" / split / f"rgb/{stem}.JPG")
        save(tmp_path / "final" / split / f"mask/{stem}.png")
        for kind, matrix in {"pose": np.linalg.inv(POSE), "intrinsics": k}.items():
            (tmp_path / "final" / split / kind).mkdir()
            np.savetxt(tmp_path / "final" / split / kind / f"{stem}.txt", matrix.reshape(1, 16))
    options = ReadOptions(name_time="%d-%m_%H_%M@2021", timezone="Europe/Berlin")
    scene, name = load_scene(tmp_path, options), "train/25-08_19_30_IMG_0421.JPG"
    assert (scene.layout, scene.own_split[name]) == ("nerf-osr", "train")
    assert scene.photos[name].world_to_camera == pytest.approx(POSE)
    assert scene.photos[name].lens.params == (50, 51, 30, 20)
    assert scene.photos[name].mask_path
    assert scene.conditions.loc[name, "session"] == "25-08_19_30"
    assert scene.conditions.loc[name, "timestamp"] == "2021-08-25T19:30:00+02:00"

    (tmp_path / "final/test/pose" / f"{stems['test']}.txt").write_text("1 0 0")
    with pytest.raises(UserError, match=r"pose.01-09_14_00_IMG_0007\.txt"):
        load_scene(tmp_path)


def test_ultrra(tmp_path):
    lens = {"fx": 50, "fy": 50, "cx": 32, "cy": 24, "k1": 0.01, "rows": 48, "columns": 64}
    views = {
        "test/a": ("ground", {"lat": 39.0, "alt": 120, "omega": 90, "phi": 0, "kappa": 0}),
        "test/b": ("airborne", {"lat": 39.001, "alt": 220, "omega": 10, "phi": 20, "kappa": 30}),
        "train/c": ("ground", {"lat": 39.0, "alt": 120}),
    }
    for name, (kind, where) in views.items():
        record = {"fname": f"{name[-1]}.jpg", "timestamp": "2023-04-20 15:30:00", "type": kind}
        record |= {"extrinsics": where | {"lon": -77.0}, "intrinsics": "omega" in where and lens}
        save(tmp_path / f"{name}.jpg").with_suffix(".json").write_text(json.dumps(record))
    scene = load_scene(tmp_path)
    a, b = (camera_of(photo, Sizing(480)) for photo in scene.photos.values())
    assert (scene.layout, scene.unregistered) == ("ultrra", ("train/c.jpg",))
    assert a.forward == pytest.approx((0, 1, 0))  # level, and facing north
    assert a.world_to_camera[1, :3] == pytest.approx((0, 0, -1))
    assert b.centre - a.centre == pytest.approx((0, 111.0, 100), abs=0.1)
    turn = Rotation.from_euler("zyx", [30, 20, 10], degrees=True).inv().as_matrix()
    assert b.world_to_camera[:3, :3] == pytest.approx(np.diag([1, -1, -1]) @ turn)
    assert list(scene.conditions["elevation"]) == ["ground", "high", "ground"]
    assert set(scene.conditions["timestamp"]) == {"2023-04-20T15:30:00-04:00"}

    write_model(tmp_path / "sparse/0", [f"{name}.jpg" for name in views])
    assert load_scene(tmp_path).own_split == {f"{n}.jpg": n.split("/")[0] for n in views}
    assert not load_scene(tmp_path).unregistered


def test_what_is_no_scene_gets_a_remedy(tmp_path):
    with pytest.raises(UserError, match="is not a folder"):
        load_scene(tmp_path / "missing")
    with pytest.raises(UserError, match=r"not a scene.*mappear register"):
        load_scene(tmp_path)
    posed(tmp_path, ["a.png"])
    with pytest.raises(UserError, match="The layouts are"):
        load_scene(tmp_path, ReadOptions(layout="colmpa"))
    with pytest.raises(UserError, match="not laid out as transforms"):
        load_scene(tmp_path, ReadOptions(layout="transforms"))
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(UserError, match="has no photographs"):
        load_scene(tmp_path)


def test_scene_json(tmp_path):
    path = posed(tmp_path, ["a.png"]) / "scene.json"
    path.write_text('{"synthetic": true, "labels": {"site": "park"}, "seed": 3}')
    assert (load_scene(tmp_path).synthetic, load_scene(tmp_path).labels) == (True, {"site": "park"})
    path.write_text('{"format": 2}')
    with pytest.raises(UserError, match="Upgrade mappear"):
        load_scene(tmp_path)


def test_transforms_json_takes_its_tracks_from_the_largest_model(tmp_path):
    write_scene(tmp_path, sessions=1, views=4)
    names = list(load_scene(tmp_path).photos)
    (tmp_path / "sparse/0").rename(tmp_path / "sparse/1")
    write_model(tmp_path / "sparse/0", names[:2])
    write_transforms(tmp_path / "transforms.json", [f"images/{name}" for name in names], fl_x=48)
    tracks = load_scene(tmp_path, ReadOptions(layout="transforms")).read_tracks()
    assert tracks.names == tuple(names)
