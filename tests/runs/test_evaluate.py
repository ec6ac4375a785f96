import errno
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mappearance import UserError, evaluate
from mappearance.runs import folder as run_folder
from mappearance.runs.ownership import locked
from mappearance.runs.results import read_results
from tests.runs.helpers import snapshot
from tests.scenes import write_scene


@pytest.fixture
def again(scene, run):
    def call(holdout="winter-night", **changes):
        options = {"data": scene, "baseline": "copy-nearest", "metrics": "psnr", "out": run}
        return evaluate(holdout, **options | changes)

    return call


def test_the_folder_has_the_documented_files_and_true_scores(finished, scene):
    table = pd.read_csv(finished.folder / "per_image.csv")
    assert " ".join(table.columns[:15]) == (
        "scene protocol fold baseline variant seed image role novelty session "
        "season weather time_of_day elevation psnr"
    )
    assert table["role"].value_counts().to_dict() == {"heldout": 8, "control": 3}
    for row in table.itertuples():
        render = Image.open(finished.folder / f"copy-nearest/seed0/renders/{row.query}.png")
        error = (
            np.asarray(render) / 255 - np.asarray(Image.open(scene / "images" / row.image)) / 255
        )
        assert row.psnr == pytest.approx(-10 * np.log10(np.mean(error**2)), abs=1e-3)
    summary = pd.read_csv(finished.folder / "summary.csv").query("axis == 'all'").set_index("role")
    assert summary["mean"].to_dict() == pytest.approx(
        table.groupby("role")["psnr"].mean().to_dict()
    )
    assert "copy-nearest" in (finished.folder / "report.html").read_text()
    [job] = json.loads((finished.folder / "run.json").read_text())["jobs"]
    assert job["status"] == "scored" and job["isolation"] in ("sandboxed", "process")


def test_the_same_command_does_nothing_again(again, run, scored):
    before = snapshot(run)
    assert len(again().per_image) == 11
    assert snapshot(run) == before and not scored


def test_seeds_with_equal_renders_are_not_scored_again(again, scored):
    table = again(seed=[0, 1]).per_image.pivot(index="image", columns="seed", values="psnr")
    assert list(table[0]) == list(table[1]) and not scored


def test_variants_share_a_folder_and_other_settings_are_refused(again, run, flat, scored):
    again(baseline=flat.yaml, seed=[0, 1])
    assert scored == [2] * 11
    results = again(baseline=flat.yaml, overrides=["level=0.5"])
    assert list(results.jobs["variant"]) == ["", "", "", "level=0.5"]
    assert (run / "flat+level=0.5/seed0/renders").is_dir() and (run / "flat/seed1").is_dir()
    before = snapshot(run)
    with pytest.raises(UserError, match="steps is 1 there and 7 here"):
        again(baseline=flat.yaml, steps=7, seed=5)
    flat.source.write_text(flat.source.read_text() + "# improved\n")
    with pytest.raises(UserError, match="code has changed"):
        again(baseline=flat.yaml)
    assert snapshot(run) == before and flat.trainings == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"holdout": "summer-day"}, "holds results of winter-night on tiny"),
        ({"holdout": "season"}, "holds results of winter-night on tiny"),
        ({"validation": True, "holdout": "seen"}, r"this is seen \(validation\)"),
        ({"downscale": 2}, "image size"),
        ({"metrics": "psnr,ssim"}, "--metrics psnr, not psnr,ssim"),
        ({"baseline": "splat-metdata"}, "splat-metadata"),
        ({"overrides": ["sh=1"]}, "sh is no setting"),
        ({"seed": -1}, "seeds between"),
        ({"device": "tpu"}, "--device"),
    ],
)
def test_a_refusal_changes_nothing(again, run, changes, message):
    before = snapshot(run)
    with pytest.raises(UserError, match=message):
        again(**changes)
    assert snapshot(run) == before


def test_folders_that_are_not_ours_are_refused(again, scene, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/summary.csv").write_text("mine")
    refusals = {
        scene / "runs": "lies in the scene",
        tmp_path / "thesis": "other files",
        tmp_path / "thesis/summary.csv": "is a file",
    }
    for out, message in refusals.items():
        with pytest.raises(UserError, match=message):
            again(out=out)
    assert not (scene / "runs").exists() and len(list((tmp_path / "thesis").iterdir())) == 1


def test_a_method_that_needs_times_is_refused_before_anything_is_written(again, scene, tmp_path):
    timeless = shutil.copytree(scene, tmp_path / "timeless", ignore=shutil.ignore_patterns("*.csv"))
    with pytest.raises(UserError, match="needs a timestamp"):
        again("dl3dv", data=timeless, baseline="splat-timestamp", out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_misspelt_holdout_exits_with_one_message_and_without_torch(scene, tmp_path):
    script = "import sys; sys.modules['torch'] = None; import mappearance.cli.app as a; a.main()"
    arguments = ["eval", "--holdout", "wintr-night", "--data", scene]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2 and "winter" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_second_command_cannot_enter_a_folder_in_use(again, run):
    with locked(run), pytest.raises(UserError, match="Another mappear command"):
        again(seed=1)
    assert len(again().jobs) == 1


def test_without_out_only_the_same_command_gets_the_same_folder(again, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, same, other = (again(out=None, seed=seed).folder for seed in (0, 0, 1))
    assert first == same != other
    assert first.parent == tmp_path / "runs" and first.name.startswith("tiny-winter-night-")


def test_a_failure_costs_no_other_scores_and_may_be_replaced(again, flat, tmp_path):
    out = tmp_path / "new"
    (flat.log / "fail").touch()
    with pytest.raises(UserError, match="out of luck"):
        again(baseline=flat.yaml, out=out)
    with pytest.raises(UserError, match=r"(?s)out of luck.*other jobs' results"):
        again(baseline=[flat.yaml, "copy-nearest"], out=out)
    assert list(pd.read_csv(out / "jobs.csv")["status"]) == ["failed", "scored"]
    (flat.log / "fail").unlink()
    assert not again(baseline=flat.yaml, steps=2, out=out).unfinished


def test_a_full_disk_at_any_write_of_the_record_is_resumed(again, run, flat, monkeypatch):
    write, allowed = run_folder.write_record, []

    def until_full(path, record):
        if not allowed:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, allowed.pop() and record)

    monkeypatch.setattr(run_folder, "write_record", until_full)
    for writes in (0, 1, 1):  # as pending, as rendered, as scored
        allowed[:] = [True] * writes
        with pytest.raises(OSError, match="No space"):
            again(baseline=flat.yaml)
        assert set(read_results(run).per_image["baseline"]) == {"copy-nearest"}
    monkeypatch.setattr(run_folder, "write_record", write)
    assert len(again(baseline=flat.yaml).per_image) == 22 and flat.trainings == 1
    assert len(pd.read_csv(run / "per_image.csv")) == 22


def test_changed_renders_are_refused_and_deleted_work_is_redone(again, run, finished):
    [fold] = read_results(run).folds
    job, query = fold.record.jobs[0], fold.per_image["query"][0]
    Image.new("RGB", (32, 24)).save(run / job.folder / "renders" / f"{query}.png")
    with pytest.raises(UserError, match=f"{query}.png is missing or has changed"):
        fold.render(job, query)
    shutil.rmtree(run / job.folder)
    (run / "summary.csv").unlink()
    pd.testing.assert_frame_equal(again().per_image, finished.per_image)
    assert (run / "summary.csv").read_bytes() == (finished.folder / "summary.csv").read_bytes()


def test_scenes_and_folds_get_a_folder_each_under_merged_tables(again, tmp_path):
    for name, sessions in {"a": 2, "b": 1}.items():
        write_scene(tmp_path / "scenes" / name, sessions=sessions, size=(32, 24))
    out = tmp_path / "many"
    results = again("season", data=tmp_path / "scenes", out=out)
    assert set(results.skipped) == {"a/spring", "a/autumn", "b"}
    parts = [pd.read_csv(out / "a" / fold / "per_image.csv") for fold in ("summer", "winter")]
    merged = pd.concat(parts, ignore_index=True)
    pd.testing.assert_frame_equal(pd.read_csv(out / "per_image.csv"), merged)
    with pytest.raises(UserError, match="holds results of season"):
        again("time-of-day", data=tmp_path / "scenes", out=out)


def test_scene_labels_added_later_reach_a_finished_run(again, scene, tmp_path, scored):
    copy = shutil.copytree(scene, tmp_path / "scenes/tiny")
    (tmp_path / "scenes/scene_labels.csv").write_text("scene,frequency\ntiny,high\n")
    [fold] = again(data=copy).folds
    assert fold.record.scene_labels == {"frequency": "high"} and not scored


def test_seeds_may_come_from_numpy(again):
    assert list(again(seed=np.int64(0)).jobs["seed"]) == [0]
