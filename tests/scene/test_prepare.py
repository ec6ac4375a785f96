import unicodedata

import cv2
import numpy as np
import pycolmap
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from PIL.ExifTags import Base

from mappearance.errors import UserError
from mappearance.scene import images
from mappearance.scene.lens import checked, pinhole, project, rays
from mappearance.scene.load import load_scene
from mappearance.scene.prepare import same_shape
from tests.scene.helpers import noise, posed, prepared, said, save

CAMERAS = {
    3: ("SIMPLE_RADIAL", 160, 120, [150, 80, 60, 0.2]),
    7: ("OPENCV", 200, 112, [170, 175, 95, 60, -0.2, 0.05, 0.004, -0.003]),
    9: ("OPENCV_FISHEYE", 150, 150, [60, 60, 75, 75, 0.03, -0.01, 0, 0]),
    11: ("OPENCV_FISHEYE", 150, 150, [60, 60, 75, 75, 0, 0, 0, 0]),
}


def spot(size, xy, sigma=2.0):
    x, y = np.meshgrid(np.arange(size[0]) + 0.5 - xy[0], np.arange(size[1]) + 0.5 - xy[1])
    return np.dstack([255 * np.exp(-(x**2 + y**2) / (2 * sigma**2))] * 3).round().astype(np.uint8)


def centroid(pixels):
    weight = pixels[..., 0] / pixels[..., 0].sum()
    return ((np.indices(weight.shape) + 0.5) * weight).sum(axis=(1, 2))[::-1]


@pytest.mark.parametrize("write", ["write_binary", "write_text"])
@pytest.mark.parametrize("downscale", [1, 2])
def test_projections_agree_with_pycolmap(tmp_path, write, downscale):
    model, point = pycolmap.Reconstruction(), np.array([1.1, 0.4, 3.0])
    pose = pycolmap.Rigid3d(pycolmap.Rotation3d(np.array([0.02, -0.05, 0.3])), [0.1, -0.2, 0.3])
    for number, (kind, width, height, params) in CAMERAS.items():
        lens = {"model": kind, "width": width, "height": height, "params": params}
        model.add_camera_with_trivial_rig(pycolmap.Camera(camera_id=number, **lens))
        image = pycolmap.Image(name=f"{number}.png", camera_id=number, image_id=100 - number)
        model.add_image_with_trivial_frame(image, pose)
        xy = model.images[100 - number].project_point(point)
        save(tmp_path / "images" / image.name, spot((width, height), xy))
    (tmp_path / "sparse").mkdir()
    getattr(model, write)(tmp_path / "sparse")

    photos = prepared(tmp_path, downscale)
    assert len(photos) == len(CAMERAS)
    for photo in photos:
        x, y, z = photo.camera.intrinsics @ (photo.camera.world_to_camera @ [*point, 1])[:3]
        assert centroid(photo.pixels()) == pytest.approx([x / z, y / z], abs=0.1)


@given(st.floats(-0.3, 0.5), st.floats(-0.01, 0.01), st.floats(20, 44), st.floats(15, 33))
def test_every_undistorted_pixel_was_photographed(k1, p1, cx, cy):
    lens = checked("OPENCV", 64, 48, (55, 57, cx, cy, k1, 0, p1, 0))
    fx, fy, *centre = pinhole(lens)
    directions = (np.indices((64, 48)).reshape(2, -1).T + 0.5 - centre) / (fx, fy)
    sources = project(lens, directions)
    assert ((sources >= 0) & (sources <= (64, 48))).all()
    assert rays(lens, sources) == pytest.approx(directions, abs=1e-4)
    assert 55 <= fx < 55 * 1.5


@pytest.mark.parametrize("downscale", [1, 2])
@pytest.mark.parametrize("camera", ["PINHOLE 64 48 50 50 20 30", "SIMPLE_RADIAL 64 48 50 20 30 .1"])
def test_the_optical_axis_lands_on_an_off_centre_principal_point(tmp_path, downscale, camera):
    save(tmp_path / "images/a.png", spot((64, 48), (20, 30)))
    [photo] = prepared(posed(tmp_path, ["a.png"], camera=camera), downscale)
    expected = pytest.approx([20 / downscale, 30 / downscale], abs=0.02)
    assert [photo.camera.cx, photo.camera.cy] == expected
    assert centroid(photo.pixels()) == expected


def test_intrinsics_scale_per_image_and_axis(tmp_path):
    save(tmp_path / "images/full.png", noise((134, 102)))
    save(tmp_path / "images/half.png", noise((67, 51)))
    posed(tmp_path, ["full.png", "half.png"], camera="PINHOLE 134 102 100 100 67 51")
    assert [photo.camera.fx for photo in prepared(tmp_path)] == [100, 50]
    half = prepared(tmp_path, downscale=4)[1]
    assert half.pixels().shape == (13, 17, 3)
    assert (half.camera.fx, half.camera.fy) == pytest.approx((100 * 17 / 134, 100 * 13 / 102))
    assert (half.camera.cx, half.camera.cy) == pytest.approx((8.5, 6.5))


@pytest.mark.parametrize("size", [(64, 36), (48, 64), (64, 44)])
def test_another_aspect_ratio_is_refused(tmp_path, size):
    save(tmp_path / "images/a.png", noise(size))
    with pytest.raises(UserError, match=r"a\.png is .*aspect ratio"):
        load_scene(posed(tmp_path, ["a.png"]))


@given(st.integers(64, 8000), st.integers(64, 8000), st.integers(1, 8))
def test_a_rounded_reduction_keeps_its_shape(width, height, factor):
    assert same_shape((width, height), (width // factor, height // factor))
    assert same_shape((-(-width // factor), -(-height // factor)), (width, height))


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.heic"])
def test_poses_refer_to_the_stored_grid(tmp_path, name, orientation):
    save(tmp_path / "images" / name, spot((64, 48), (14, 10)), tags={Base.Orientation: orientation})
    [photo] = prepared(posed(tmp_path, [name]))
    assert np.argwhere(photo.pixels()[..., 0] > 128).mean(0) == pytest.approx((9.5, 13.5), abs=0.5)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_model_of_upright_pictures_turns_them(tmp_path, orientation):
    path = save(tmp_path / "images/a.png", tags={Base.Orientation: orientation})
    [photo] = prepared(posed(tmp_path, ["a.png"], camera="PINHOLE 48 64 50 50 24 32"))
    with Image.open(path) as image:
        assert np.array_equal(photo.pixels(), ImageOps.exif_transpose(image))


def test_awkward_names_stay_distinct(tmp_path):
    names = ["summer/DJI_0001.JPG", "winter/DJI_0001.JPG", "IMG (2).jpg", "IMG (3).jpg", "a.jpg"]
    names += ["a.png", "été.jpg", "ete.jpg", "=x.png"]
    posed(tmp_path, names)
    # macOS stores accents apart from their letters.
    (tmp_path / "images/été.jpg").rename(tmp_path / unicodedata.normalize("NFD", "images/été.jpg"))
    photos = prepared(tmp_path)
    assert [photo.name for photo in photos] == sorted(names)
    assert len({p.image_path for p in photos}) == len({p.digest for p in photos}) == len(names)


def test_deep_grey_and_heic_pixels(tmp_path):
    save(tmp_path / "images/deep_grey.png", np.full((48, 64), 32768, np.uint16))
    save(tmp_path / "images/deep_grey.tif", np.full((48, 64), 32768, np.uint16))
    cv2.imwrite(str(tmp_path / "images/deep.png"), np.full((48, 64, 3), 32768, np.uint16))
    cv2.imwrite(str(tmp_path / "images/deep.tif"), np.full((48, 64, 3), 32768, np.uint16))
    save(tmp_path / "images/grey.png", np.full((48, 64), 128, np.uint8))
    save(tmp_path / "images/phone.heic", np.full((48, 64, 3), 128, np.uint8), quality=-1)
    photos = prepared(posed(tmp_path, [path.name for path in (tmp_path / "images").iterdir()]))
    assert len(photos) == 6
    for photo in photos:
        assert np.array_equal(photo.pixels(), np.full((48, 64, 3), 128)), photo.name


def test_alpha_and_mask_files_combine_and_never_bleed(tmp_path):
    alpha, mask = np.full((2, 48, 64), 255, np.uint8)
    alpha[:, :9], mask[:5] = 0, 0
    save(tmp_path / "images/a.png", np.dstack([noise(), alpha]))
    save(tmp_path / "masks/a.png.png", mask // 255)
    expected = np.ones((24, 32), bool)
    expected[:, :5] = expected[:3] = False
    assert np.array_equal(prepared(posed(tmp_path, ["a.png"]), 2)[0].mask(), expected)


def test_masks_find_their_own_images(tmp_path):
    half = np.repeat([[0, 255]], 32, 1).repeat(48, 0).astype(np.uint8)
    for name in ("a.png", "s/b.png", "c.jpg.png", "stray.png"):
        save(tmp_path / "masks" / name, half)
    posed(tmp_path, ["a.jpg", "a.png", "s/b.jpg", "c.jpg", "c.png"])
    assert [p.name for p in prepared(tmp_path) if p.mask_path] == ["a.png", "c.jpg", "s/b.jpg"]
    assert said(load_scene(tmp_path), "match no image", "stray.png")


@pytest.mark.parametrize(
    ("mask", "cause"), [(np.zeros((48, 64)), "every pixel"), (np.ones((64, 64)), "aspect ratio")]
)
def test_a_useless_mask_is_refused(tmp_path, mask, cause):
    save(tmp_path / "masks/a.png", mask.astype(np.uint8))
    with pytest.raises(UserError, match=rf"masks.a\.png .*{cause}"):
        prepared(posed(tmp_path, ["a.jpg"]))


def test_the_cache_is_lossless_keyed_by_content_and_mends_itself(tmp_path, monkeypatch):
    save(tmp_path / "images/a.png", noise(seed=1), tags={Base.Artist: "private"})
    before = set(posed(tmp_path, ["a.png"]).rglob("*"))
    [first] = prepared(tmp_path)
    assert np.array_equal(first.pixels(), noise(seed=1))
    assert b"private" not in first.image_path.read_bytes()
    assert set(tmp_path.rglob("*")) == before

    with monkeypatch.context() as patch:
        patch.setattr(images, "decode", lambda path: pytest.fail("decoded twice"))
        assert prepared(tmp_path)[0].digest == first.digest
    first.image_path.write_bytes(b"")
    assert np.array_equal(prepared(tmp_path)[0].pixels(), noise(seed=1))

    save(tmp_path / "images/a.png", noise(seed=1))
    assert prepared(tmp_path)[0].digest == first.digest
    save(tmp_path / "images/a.png", noise(seed=2))
    assert prepared(tmp_path)[0].digest != first.digest


def test_every_truncated_image_is_named_at_once(tmp_path):
    posed(tmp_path, ["a.jpg", "b.png", "c.png"])
    for path in (tmp_path / "images/a.jpg", tmp_path / "images/b.png"):
        path.write_bytes(path.read_bytes()[:1200])
    with pytest.raises(UserError, match=r"(?s)a\.jpg.*b\.png") as refusal:
        prepared(tmp_path)
    assert "c.png" not in str(refusal.value)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_500, 60_000])
def test_an_enormous_image_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/a.ppm").write_bytes(b"P6 %d %d 255\n" % (side, side))
    with pytest.raises(UserError, match=r"a\.ppm has over 150 million pixels"):
        load_scene(posed(tmp_path, ["a.ppm"]))
