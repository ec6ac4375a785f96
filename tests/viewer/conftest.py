import pytest

import mappearance
from tests.scenes import write_scene


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("viewing")
    mappearance.evaluate(
        holdout="winter-night",
        data=write_scene(root / "scene"),
        baseline=["copy-nearest", "splat-mean", "splat-relight", "splat-metadata"],
        steps=150,
        overrides=["max_splats=2000"],
        metrics="psnr",
        device="cpu",
        out=root / "run",
    )
    return root / "run"


@pytest.fixture(scope="session")
def timeless_run(tmp_path_factory):
    """Two folds of a neural field, on a scene that has one label of its own and no times."""
    root = tmp_path_factory.mktemp("timeless")
    scene = write_scene(root / "scene", sessions=3, views=6)
    (scene / "metadata.csv").write_text(
        "image,lighting\nsummer_day/*,<b>warm</b>\nwinter_night/*,dark\nwinter_day/*,cold\n"
    )
    (root / "lights.yaml").write_text("folds: {one: lighting=cold, two: lighting=dark}")
    mappearance.evaluate(
        holdout=root / "lights.yaml",
        data=scene,
        baseline="hashgrid-metadata",
        steps=20,
        overrides=["rays=128", "log2_rows=10"],
        metrics="psnr",
        device="cpu",
        out=root / "run",
    )
    return root / "run"
