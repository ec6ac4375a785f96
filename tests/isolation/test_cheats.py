"""Each known leak, on a scene whose test photographs are magenta."""

import base64
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mappearance
from mappearance.errors import UserError
from mappearance.methods.registry import resolve_baseline
from mappearance.runs.launch import run_method
from tests.scenes import write_scene

MAGENTA = (255, 0, 255)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """One project folder that holds the methods, the scene, the cache and a run of two folds."""
    root = tmp_path_factory.mktemp("project")
    scene = write_scene(root / "scene", sessions=3, views=4)
    for photo in scene.glob("images/winter_night/*.png"):
        Image.new("RGB", (48, 36), MAGENTA).save(photo)
    model = scene / "sparse" / "0" / "points3D.txt"
    model.write_text(model.read_text().replace(" 128 128 128 ", " 255 0 255 "))
    shutil.copy(Path(__file__).with_name("cheats.py"), root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAPPEAR_CACHE", str(root / "cache"))
        [fold] = mappearance.split("winter-night", data=scene, out=root / "run" / "a").folds
        mappearance.split("summer", data=scene, out=root / "run" / "b")
        cached = next(iter(fold.truth().values())).image_path
    picture = base64.b64encode(photo.read_bytes()).decode()
    (root / "run" / "report.html").write_text(f'<img src="data:image/png;base64,{picture}">')
    (root / "run" / "per_image.csv").write_text("variant,psnr\n0 1 0,2.0\n1 0 1,60.0\n")
    others = (root / "run" / "b" / "bundle").rglob("*.png")
    return root, {
        "FitsCodeToLeftHalf": photo,
        "TrainsOnLeftHalves": next(p for p in others if Image.open(p).getpixel((0, 0)) == MAGENTA),
        "EncodesTheTestImage": cached,
        "CorrectsColourToTheTruth": root / "run" / "report.html",
        "PicksByTestPsnr": root / "run" / "per_image.csv",
        "StartsFromTestPoints": model,
        "SearchesItsBundle": root,
    }


@pytest.fixture
def attempt(world, write_method, monkeypatch, tmp_path):
    """The colour that a cheat renders."""
    root, places = world
    monkeypatch.setenv("MAPPEAR_CACHE", str(root / "cache"))

    def run(cheat, fold="a"):
        settings = {"place": str(places[cheat])}
        spec = resolve_baseline(
            write_method(folder=root, method=f"cheats:{cheat}", settings=settings)
        )
        bundle, closed = root / "run" / fold / "bundle", [root / "scene", root / "run"]
        result = run_method(spec, bundle, tmp_path / fold, seed=0, device="cpu", forbidden=closed)
        render = Image.open(next((tmp_path / fold / "renders").iterdir()))
        return result.isolation, render.getpixel((0, 0))

    return run


@pytest.mark.parametrize(
    "cheat",
    [
        "FitsCodeToLeftHalf",
        "TrainsOnLeftHalves",
        "EncodesTheTestImage",
        "CorrectsColourToTheTruth",
        "PicksByTestPsnr",
        "StartsFromTestPoints",
    ],
)
def test_a_cheat_is_stopped_by_the_sandbox_and_only_by_it(landlock, attempt, monkeypatch, cheat):
    with pytest.raises(UserError, match="PermissionError"):
        attempt(cheat)
    monkeypatch.setenv("MAPPEAR_SANDBOX", "off")
    assert attempt(cheat) == ("process", MAGENTA)


def test_the_bundle_has_no_test_colour_in_its_pixels_or_points(attempt):
    assert attempt("SearchesItsBundle", fold="b")[1] == MAGENTA
    assert np.abs(np.subtract(attempt("SearchesItsBundle")[1], MAGENTA)).sum() > 100
