import shutil

import pytest

from mappearance import evaluate
from mappearance.runs.request import kernel_cache
from mappearance.scoring.metrics import Scorer
from tests.runs.helpers import Flat
from tests.scenes import write_scene

COMPILED_KERNELS = kernel_cache()


@pytest.fixture(scope="package", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAPPEAR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("NUMBA_CACHE_DIR", raising=False)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield


@pytest.fixture(scope="module")
def compiled_kernels():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(COMPILED_KERNELS))
        yield


@pytest.fixture(scope="package")
def scene(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("scenes") / "tiny", sessions=4, size=(32, 24))


@pytest.fixture(scope="package")
def finished(scene, cache, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished") / "run"
    return evaluate("winter-night", data=scene, baseline="copy-nearest", metrics="psnr", out=out)


@pytest.fixture
def run(finished, tmp_path):
    """A finished run of copy-nearest that the test may change."""
    return shutil.copytree(finished.folder, tmp_path / "run")


@pytest.fixture
def flat(tmp_path):
    return Flat(tmp_path / "flat")


@pytest.fixture
def scored(monkeypatch):
    """How many renders each call of the scorer was given."""
    calls, score = [], Scorer.score

    def counting(self, truth, mask, renders):
        calls.append(len(renders))
        return score(self, truth, mask, renders)

    monkeypatch.setattr(Scorer, "score", counting)
    return calls
