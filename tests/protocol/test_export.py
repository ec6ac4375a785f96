import json

import numpy as np
import pycolmap
import pytest
from PIL import Image
from plyfile import PlyData

import mappearance
from mappearance.bundle import read_bundle
from mappearance.errors import UserError
from mappearance.protocol.export import write_formats
from mappearance.scene.load import ReadOptions, load_scene


@pytest.fixture
def exported(site, tmp_path):
    (site / "masks/summer_day").mkdir(parents=True)
    Image.fromarray(np.tile(np.arange(48) < 30, (36, 1))).save(site / "masks/summer_day/000.png")
    mappearance.split("night", data=site, out=tmp_path / "out", formats=True)
    return read_bundle(tmp_path / "out/bundle"), tmp_path / "out/formats"


def test_pycolmap_reads_the_training_views_and_the_queries(exported):
    bundle, root = exported
    train = {view.image_path.name: view.camera for view in bundle.train}
    queries = {f"{query.id}.png": query.camera for query in bundle.queries}
    for folder, cameras in (("sparse/0", train), ("queries/sparse/0", queries)):
        model = pycolmap.Reconstruction(root / folder)
        assert {image.name for image in model.images.values()} == set(cameras)
        for image in model.images.values():
            camera = cameras[image.name]
            assert np.allclose(image.cam_from_world().matrix(), camera.world_to_camera[:3])
            assert np.allclose(image.camera.calibration_matrix(), camera.intrinsics)
    positions, colours = bundle.points()
    last, vertices = model.points3D[len(positions)], PlyData.read(root / "points.ply")["vertex"]
    assert [*last.xyz, *last.color] == list(vertices[-1]) == [*positions[-1], *colours[-1]]


def test_transforms_json_holds_the_same_cameras_and_masks(exported):
    bundle, root = exported
    photos = load_scene(root, ReadOptions(layout="transforms")).photos
    for photo, view in zip(photos.values(), bundle.train, strict=True):
        assert np.allclose(photo.world_to_camera, view.camera.world_to_camera)
    frames = json.loads((root / "transforms.json").read_text())["frames"]
    assert np.allclose(
        np.array(frames[0]["transform_matrix"])[:3, 2], -bundle.train[0].camera.forward
    )
    kept = [np.mean(Image.open(root / frame["mask_path"])) / 255 for frame in frames[:2]]
    assert kept == [30 / 48, 1]


def test_queries_have_black_placeholders_and_nothing_is_overwritten(exported):
    bundle, root = exported
    assert not any(np.any(Image.open(root / f"images/{q.id}.png")) for q in bundle.queries)
    with pytest.raises(UserError, match="not empty"):
        write_formats(bundle.root, root)


def test_nerfbaselines_loads_it(exported):
    datasets = pytest.importorskip("nerfbaselines.datasets", reason="see docs/bundle.md")
    bundle, root = exported
    features = frozenset({"color", "points3D_xyz", "points3D_rgb"})
    train, test = (datasets.load_dataset(root, split, features) for split in ("train", "test"))
    assert np.array_equal(train["images"], [view.pixels() for view in bundle.train])
    assert np.array_equal(train["points3D_xyz"], bundle.points()[0])
    poses = [np.linalg.inv(query.camera.world_to_camera)[:3] for query in bundle.queries]
    assert np.allclose(test["cameras"].poses, poses, atol=1e-4)
