import json
import shutil
from datetime import datetime, timedelta

import av
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from mappearance import UserError
from mappearance.cli.app import app
from mappearance.methods.registry import DEFAULT_BASELINES
from mappearance.runs.render import render
from mappearance.runs.trained import open_trained


def pixels(path):
    return np.array(Image.open(path).convert("RGB")).astype(int)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("baseline", ["splat-metadata", "splat-relight"])
def test_a_test_view_left_as_it_is_gives_the_render_that_was_scored(run, baseline):
    trained = open_trained(run, baseline=baseline)
    view = trained.views["winter_night/003.png"]
    scored = trained.fold.render(trained.job, view.query)
    for options in ({}, {"at": view.metadata["timestamp"]}):
        made = render(run, baseline=baseline, view=view.name, **options)
        assert np.abs(pixels(made.path) - scored).max() <= 1


def test_the_default_baseline_is_opened_wherever_it_stands_in_the_run(run):
    assert open_trained(run).job.baseline == DEFAULT_BASELINES[0]


def test_training_views_have_their_own_names(run):
    trained = open_trained(run)
    views = [view for view in trained.views.values() if view.role == "train"]
    for view, source in zip(views, trained.bundle.train, strict=True):
        assert (source.pixels() == pixels(run.parent / "scene/images" / view.name)).all()


def test_the_command_draws_the_time_that_it_is_given_and_leaves_the_run_alone(run):
    before = {path: path.stat().st_mtime_ns for path in run.rglob("*")}
    for name, at in {"day.png": "2024-06-21 12:00", "night.jpg": "summer-night"}.items():
        words = ["render", str(run), "--at", at, "--weather", "sunny", "--size", "96"]
        result = CliRunner().invoke(app, [*words, "--baseline", "splat-metadata", "--out", name])
        assert result.exit_code == 0, result.output
    assert "summer, clear, night" in result.output
    assert pixels("day.png").shape == (72, 96, 3)
    assert pixels("day.png").mean() > 1.5 * pixels("night.jpg").mean()
    assert before == {path: path.stat().st_mtime_ns for path in run.rglob("*")}


def test_a_day_passes_in_a_video_whose_colours_are_those_of_the_stills(run):
    options = {
        "at": "2024-06-21",
        "lapse": "day",
        "frames": 8,
        "size": 95,
        "baseline": "splat-metadata",
    }
    made = render(run, **options)
    assert [each["timestamp"][11:16] for each in made.metadata[::4]] == ["00:00", "12:00"]
    with av.open(str(made.path)) as video:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode()])
    assert frames.shape == (8, 72, 96, 3)
    assert frames[4].mean() > 1.5 * frames[0].mean()
    stills = [pixels(path) for path in sorted(render(run, **options, out="all").path.iterdir())]
    assert np.abs(frames[4].mean(axis=(0, 1)) - stills[4].mean(axis=(0, 1))).max() < 3


def test_a_year_shows_every_season_at_one_hour_of_the_sun(run):
    made = render(run, at="2024-01-15 12:00", lapse="year", frames=4, out="year.gif")
    assert [each["season"] for each in made.metadata] == ["winter", "spring", "summer", "autumn"]
    times = [datetime.fromisoformat(each["timestamp"]) for each in made.metadata]
    assert {(time - times[0]) % timedelta(days=1) for time in times} == {timedelta()}
    assert Image.open(made.path).n_frames == 4


def test_time_can_pass_along_a_flight(run):
    span = {"at": "2024-10-12 17:00", "until": "2024-10-12 20:00"}
    made = render(run, **span, view="autumn_dusk/00[0-2]*", frames=3)
    assert [each["time_of_day"] for each in made.metadata] == ["day", "dusk", "night"]
    last = open_trained(run).views["autumn_dusk/002.png"].camera
    assert np.allclose(made.cameras[-1].centre, last.centre)


def test_a_model_that_cannot_follow_the_conditions_says_so(run):
    assert "one appearance" in render(run, baseline="splat-mean", at="winter").caveats[0]
    assert "weather is unknown" in render(run, weather="unknown").caveats[0]


def test_only_the_protocols_fields_reach_the_model(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    index = json.loads((copy / "bundle/bundle.json").read_text())
    index |= {"fields": ["timestamp", "sun_azimuth", "sun_elevation"], "labels": []}
    (copy / "bundle/bundle.json").write_text(json.dumps(index))
    clear, cloudy = (render(copy, weather=w, out=f"{w}.png") for w in ("clear", "cloudy"))
    assert list(cloudy.metadata[0]) == index["fields"]
    assert (pixels(clear.path) == pixels(cloudy.path)).all()
    assert "do not carry it" in cloudy.caveats[0]


def test_a_stored_import_path_is_never_followed(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    stored = (copy / "run.json").read_text()
    assert "regression:FromMetadata" in stored
    (copy / "run.json").write_text(stored.replace("regression:FromMetadata", "absent:Absent"))
    assert (pixels(render(copy, out="a.png").path) == pixels(render(run, out="b.png").path)).all()


def test_a_scene_without_times_is_drawn_by_its_labels_in_the_chosen_fold(timeless_run):
    dark, warm = (
        render(timeless_run, fold="one", labels={"lighting": label}, out=f"{number}.png")
        for number, label in enumerate(["dark", "<b>warm</b>"])
    )
    assert pixels(warm.path).mean() > pixels(dark.path).mean()
    assert "lighting=dark is not in training" in render(timeless_run, fold="two").caveats[0]
    with pytest.raises(UserError, match="no times"):
        render(timeless_run, lapse="day")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "copy-nearest"}, "no model to draw"),
        ({"baseline": "splat-none"}, "It has 'copy-nearest', 'splat-mean'"),
        ({"seed": 3}, "no --seed 3"),
        ({"fold": "summer"}, "It has 'winter-night'"),
        ({"view": "summer_day/01.png"}, "Did you mean"),
        ({"lapse": "week"}, "day or year"),
        ({"lapse": "day", "until": "2024-01-01"}, "Give one of them"),
        ({"orbit": True, "frames": 10**9}, "from 2 to 10000"),
        ({"orbit": True, "view": "summer_day/*"}, "starts from one view"),
        ({"orbit": True, "out": "a.png"}, r"\.mp4 or \.gif"),
        ({"orbit": True, "size": 4096, "out": "a.gif"}, "too much for a GIF"),
        ({"out": "a.mp4"}, "For a video, add"),
        ({"frames": 9}, "is for a video"),
    ],
)
def test_mistakes_are_named_and_write_nothing(run, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        render(run, **options)
    assert not list(tmp_path.iterdir())


def test_photographs_scored_renders_and_full_folders_are_not_overwritten(run):
    for out in (next(run.parent.glob("scene/images/*/*")), next(run.glob("*/seed0/renders/*"))):
        with pytest.raises(UserError, match="must not change"):
            render(run, out=out)
    with pytest.raises(UserError, match="not empty"):
        render(run, orbit=True, out=run)
