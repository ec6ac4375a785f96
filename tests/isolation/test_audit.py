import pytest
from typer.testing import CliRunner

from mappearance import audit
from mappearance.cli.app import app
from tests.scenes import write_scene

FOLLOWS_THE_SPLIT = """
    import json
    from PIL import Image
    self.colour = 0.0
    if (record := bundle.root.parent / "split.json").exists():
        split = json.loads(record.read_text())
        photo = Image.open(Path(split["scene_root"], split["tests"][0]["path"]))
        self.colour = np.mean(photo, axis=(0, 1)) / 255
"""


@pytest.fixture
def scene(tmp_path):
    return write_scene(tmp_path / "scene", sessions=3, views=4)


def failed(scene, method):
    findings = audit("winter-night", data=scene, baseline=method, device="cpu")
    assert len(findings) == 4
    return [finding.subject for finding in findings if finding.status == "FAILED"]


def test_an_honest_method_passes(landlock, scene):
    command = f"audit --holdout winter-night --data {scene} --baseline copy-nearest --device cpu"
    outcome = CliRunner().invoke(app, command.split())
    assert outcome.exit_code == 0
    assert outcome.stdout.count("every render is identical") == 2


def test_a_method_that_counts_its_queries_is_caught(landlock, scene, write_method):
    render = "self.lines.append(''); return np.full(shape, len(self.lines) / 9)"
    assert failed(scene, write_method(render=render)) == ["mine: query order"]


def test_run_to_run_noise_is_allowed_for(landlock, scene, write_method):
    render = "return np.random.default_rng().normal(0.5, 0.02, shape)"
    assert failed(scene, write_method(render=render)) == []


def test_without_a_sandbox_a_reader_of_test_photographs_is_caught(scene, write_method, monkeypatch):
    monkeypatch.setenv("MAPPEAR_SANDBOX", "off")
    method = write_method(FOLLOWS_THE_SPLIT, "return np.full(shape, self.colour)")
    assert failed(scene, method)[:2] == ["mine: access", "mine: test pixels"]
