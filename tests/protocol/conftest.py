import pytest

from tests.scenes import write_scene


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAPPEAR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def site(tmp_path):
    """A summer day, a winter night and a winter day of eight views each."""
    return write_scene(tmp_path / "site", sessions=3)
