import shutil
from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image

import mappearance
from mappearance.errors import UserError
from mappearance.protocol.duplicates import same_photograph


def texture(seed=0):
    rng = np.random.default_rng(seed)
    layers = [cv2.resize(rng.normal(0, 22, (3 * n, 4 * n, 3)), (256, 192)) for n in (2, 8, 24)]
    return 120 + sum(layers)


def picture(values):
    return Image.fromarray(np.rint(values).clip(0, 255).astype(np.uint8))


def same(tmp_path, first, second, **options):
    first.save(tmp_path / "a.png")
    second.save(tmp_path / "b", **{"format": "PNG"} | options)
    return same_photograph(tmp_path / "a.png", tmp_path / "b")


@pytest.mark.parametrize("gain", [1, 0.5])
@pytest.mark.parametrize("size", [(256, 192), (100, 75), (400, 300)])
@pytest.mark.parametrize("options", [{"format": "JPEG", "quality": 60}, {"format": "WEBP"}])
def test_a_resized_and_reencoded_copy_is_the_same(tmp_path, gain, size, options):
    original = picture(texture() * gain)
    assert same(tmp_path, original, original.resize(size), **options)


def test_what_is_not_a_copy(tmp_path):
    rng, scene = np.random.default_rng(1), texture()
    turn = cv2.getRotationMatrix2D((128, 96), 0.8, 1)
    others = {
        "the next frame": np.roll(scene, 1, axis=1),
        "a slight roll": cv2.warpAffine(scene, turn, (256, 192), borderMode=cv2.BORDER_REFLECT),
        "a third of a stop": scene * 1.11,
        "warmer light": scene * (1.12, 0.96, 0.9),
    }
    assert not [
        name for name, other in others.items() if same(tmp_path, *map(picture, (scene, other)))
    ]
    nights = [picture(scene * 0.02 + rng.normal(0, 1.5, scene.shape)) for _ in range(2)]
    assert not same(tmp_path, *nights)
    assert not same(tmp_path, picture(scene * 0), picture(scene * 0))


@pytest.mark.parametrize("size", [None, (256, 192), (128, 96)])
def test_a_test_photograph_in_training_is_refused_naming_both(site, tmp_path, size):
    test, train = site / "images/winter_night/002.png", site / "images/summer_day/001.png"
    picture(texture()).save(test)
    if size:
        Image.open(test).resize(size).save(train, "JPEG")
    else:
        shutil.copy(test, train)
    with pytest.raises(UserError, match=r"winter_night/002.png .* summer_day/001.png"):
        mappearance.split("night", data=site, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_real_frames_and_exposures_are_no_duplicates(real_data):
    frames = sorted((real_data / "fox/images").iterdir())[:8]
    exposures = sorted((real_data / "figurine/images").glob("*/1.*"))
    assert len(exposures) >= 2
    assert not any(same_photograph(*pair) for pair in [*pairwise(frames), *pairwise(exposures)])
