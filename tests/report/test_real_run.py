import shutil
from unittest import mock

import pytest

import mappearance
from mappearance.errors import UserError
from mappearance.report import write
from tests.scenes import write_scene


def test_a_report_of_a_real_run_before_and_after_the_scene_moves(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MAPPEAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(write, "write_pdf", mock.Mock())  # slow, and tested elsewhere
    scene, run = tmp_path / "scene", tmp_path / "run"
    write_scene(scene)
    mappearance.evaluate(
        holdout="winter-night", data=scene, baseline="copy-nearest", metrics="psnr", out=run
    )

    mappearance.write_report(str(run), str(tmp_path / "before"))
    assert (tmp_path / "before/comparison.png").is_file()
    assert (tmp_path / "before/summary.csv").read_bytes() == (run / "summary.csv").read_bytes()
    assert '"photograph": "data:image' in (tmp_path / "before/report.html").read_text("utf-8")

    with pytest.raises(UserError, match="never written to"):
        mappearance.write_report([run], scene / "report")
    with pytest.raises(UserError, match="holds a run"):
        mappearance.write_report([run], shutil.copytree(run, tmp_path / "another"))

    scene.rename(tmp_path / "elsewhere")
    mappearance.write_report([run], tmp_path / "after")
    assert "has moved" in (tmp_path / "after/report.html").read_text("utf-8")
    assert "comparison.png was not made" in capsys.readouterr().err
