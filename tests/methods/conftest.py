import pytest

import mappearance
from mappearance.bundle import read_bundle
from mappearance.protocol.freeze import read_frozen
from tests.scenes import write_scene


@pytest.fixture(scope="package")
def frozen(tmp_path_factory):
    root = tmp_path_factory.mktemp("methods")
    write_scene(root / "scene", views=16)
    mappearance.split("winter-night", data=root / "scene", out=root / "split")
    return read_frozen(root / "split")


@pytest.fixture(scope="package")
def bundle(frozen):
    return read_bundle(frozen.bundle_path)
