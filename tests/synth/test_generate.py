import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pycolmap
import pytest
from PIL import Image

from mappearance.errors import UserError
from mappearance.synth import generate
from mappearance.synth.generate import synthesize

TINY = {"seed": 3, "width": 48, "height": 32, "frames": 6, "samples": 16}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    out = tmp_path_factory.mktemp("campus")
    return synthesize(out, sessions=["winter-night", "winter-morning"], **TINY)


def test_images_model_and_table_describe_the_same_views(scene):
    table = pd.read_csv(scene / "metadata.csv", index_col="image")
    model = pycolmap.Reconstruction(scene / "sparse" / "0")
    assert json.loads((scene / "scene.json").read_text()) == {
        "format": 1,
        "synthetic": True,
        "seed": 3,
    }
    assert len(table) == model.num_reg_images() == 12
    for image in model.images.values():
        assert image.projection_center()[2] == pytest.approx(table.height[image.name], abs=0.01)
        with Image.open(scene / "images" / image.name) as picture:
            assert picture.size == (48, 32)
            assert 25 < np.mean(picture) < 230
    assert table.timestamp.is_monotonic_increasing
    dim, bright = sorted(table.groupby("session").exposure.median())
    assert bright > 500 * dim


def test_a_session_is_the_same_whatever_else_is_generated(scene, tmp_path):
    alone = synthesize(tmp_path / "alone", sessions=["winter-night"], **TINY)
    names = pd.read_csv(alone / "metadata.csv").image
    assert len(names) == 6
    for name in names:
        with Image.open(alone / "images" / name) as a, Image.open(scene / "images" / name) as b:
            assert np.abs(np.asarray(a, float) - np.asarray(b, float)).mean() < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "--seed -1"),
        ({"height": 0}, "--height 0"),
        ({"frames": 5}, "6 or more"),
        ({"samples": 20}, "16, 36, 64"),
        ({"sessions": ["wintr-night"]}, "'wintr-night'.*winter-night"),
        ({"sessions": []}, "one name or more"),
        ({"sessions": "winter-night"}, "must be a list"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        synthesize(tmp_path / "campus", **options)
    assert not any(tmp_path.iterdir())


def test_existing_files_are_never_overwritten(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    for out in (tmp_path, notes, notes / "campus"):
        with pytest.raises(UserError, match="Give --out"):
            synthesize(out)
    assert notes.read_text() == "mine"


def test_an_interrupted_run_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(*_):
        yield SimpleNamespace(name="first.jpg"), np.zeros((4, 4, 3), np.uint8)
        raise KeyboardInterrupt

    monkeypatch.setattr(generate, "photograph", interrupt)
    with pytest.raises(KeyboardInterrupt):
        synthesize(tmp_path / "campus")
    assert not any(tmp_path.iterdir())
