import itertools
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
from gsplat.cuda._torch_impl import _eval_sh_bases_fast
from hypothesis import given
from hypothesis import strategies as st

from mappearance.bundle import Bundle, Query, TrainingView
from mappearance.camera import Camera
from mappearance.errors import UserError
from mappearance.methods.appearance import inputs
from mappearance.methods.appearance.base import load_appearance
from mappearance.methods.harmonics import harmonics
from mappearance.methods.settings import AppearanceSettings

MODELS = ["mean:Mean", "nearest:Nearest", "regression:FromTimestamp", "regression:FromMetadata"]
MONTHS = {"winter": 1, "spring": 4, "summer": 7, "autumn": 10}
HOURS = {"day": (12, 40.0), "night": (23, -30.0)}


def conditions(season, time_of_day, day=10, **more):
    hour, elevation = HOURS[time_of_day]
    timestamp = f"2024-{MONTHS[season]:02}-{day:02}T{hour}:00:00+00:00"
    sun = {"sun_azimuth": 15.0 * hour, "sun_elevation": elevation}
    return {"season": season, "time_of_day": time_of_day, "timestamp": timestamp} | sun | more


def lens(focal):
    return Camera(40, 30, focal, focal, 20, 15, np.eye(4))


def model(name, sessions, queries=(), **settings):
    train = tuple(
        TrainingView(lens(20 + 10 * index), metadata, f"s{index:02}", Path(), None)
        for index, metadata in enumerate(sessions)
    )
    labels = ("season", "time_of_day", "weather")
    asked = tuple(Query("q", None, metadata) for metadata in queries)
    bundle = Bundle(Path(), (*labels, "timestamp", "device"), labels, train, asked)
    path = f"mappearance.methods.appearance.{name}"
    return load_appearance(bundle, AppearanceSettings(model=path, **settings))


CELLS = [cell for cell in itertools.product(MONTHS, HOURS) if cell != ("winter", "night")]
SESSIONS = [conditions(*cell, day=day) for cell in CELLS for day in (5, 25)]


@pytest.mark.parametrize("name", MODELS)
@given(
    query=st.sampled_from([*SESSIONS, conditions("winter", "night", weather="hail")]),
    unknown=st.sets(st.sampled_from(list(SESSIONS[0]))),
)
def test_weights_sum_to_one_whatever_is_unknown(name, query, unknown):
    known = {key: value for key, value in query.items() if key not in unknown}
    assert model(name, SESSIONS).weights(known).sum() == pytest.approx(1)


@pytest.mark.parametrize("name", MODELS[2:])
def test_effects_add_in_a_combination_never_seen(name):
    codes = np.array([[s["season"] == "winter", s["time_of_day"] == "night"] for s in SESSIONS])
    predicted = model(name, SESSIONS).weights(conditions("winter", "night", day=15)) @ codes
    assert predicted == pytest.approx([1, 1], abs=0.25)


@pytest.mark.parametrize("name", MODELS[1:])
def test_a_seen_moment_gets_its_own_code(name):
    assert model(name, SESSIONS).weights(SESSIONS[3])[3] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("name", [MODELS[1], MODELS[3]])
def test_the_lens_parts_sessions_with_equal_labels_and_no_times(name):
    untimed = model(name, [{"weather": "clear"}, {"weather": "clear"}, {"weather": "cloudy"}])
    assert untimed.weights({"weather": "clear"}) == pytest.approx([0.5, 0.5, 0], abs=0.01)
    assert untimed.weights({"weather": "clear"}, lens(31)) == pytest.approx([0, 1, 0], abs=0.01)


def test_the_year_is_a_circle():
    new_year = datetime.fromisoformat("2025-01-01T00:00:00+00:00")
    timed = model(MODELS[2], SESSIONS)
    before, after = (
        timed.weights({"timestamp": (new_year + timedelta(minutes=m)).isoformat()}) for m in (-1, 1)
    )
    assert np.abs(before - after).max() < 1e-3


@pytest.mark.parametrize("days", [[10], [10, 12]])
def test_a_bounded_row_stays_near_what_training_showed(days):
    views = [conditions("summer", hour, day) for day in days for hour in HOURS]
    calendar = inputs.Design([(inputs.time_of_year, 1.0)], views)
    assert [calendar.bounded_row(view) for view in views] == pytest.approx(calendar.matrix)
    autumn = conditions("autumn", "day")
    assert np.linalg.norm(calendar.bounded_row(autumn)) < 0.1 < np.linalg.norm(calendar.row(autumn))


def test_the_timestamp_model_reads_no_label():
    query = conditions("winter", "night")
    timed = model(MODELS[2], SESSIONS)
    assert np.array_equal(timed.weights(query), timed.weights(query | {"season": "summer"}))


def test_an_input_can_be_left_out_and_a_misspelt_one_is_refused():
    query = conditions("winter", "night")
    ablated = model(MODELS[3], SESSIONS, without=["season"])
    assert np.array_equal(ablated.weights(query), ablated.weights(query | {"season": "summer"}))
    with pytest.raises(UserError, match=r"seasn.*season"):
        model(MODELS[3], SESSIONS, without=["seasn"])


def test_nearest_in_time_and_in_condition_differ():
    query = conditions("winter", "night", day=24)
    by_condition = model(MODELS[1], SESSIONS).weights(query)
    by_time = model(MODELS[1], SESSIONS, nearest_by="time").weights(query)
    assert SESSIONS[by_condition.argmax()]["time_of_day"] == "night"
    assert SESSIONS[by_time.argmax()] == conditions("winter", "day", day=25)


def test_fallbacks_are_recorded():
    queries = [conditions("winter", "day"), {"time_of_day": "day"}]
    notes = "\n".join(model(MODELS[3], SESSIONS[2:], queries).fallbacks())
    assert "season=winter is not in training" in notes
    assert "season is unknown" in notes
    assert "(1 of 2 queries)" in notes


def test_harmonics_are_those_of_gsplat():
    random = torch.Generator().manual_seed(0)
    directions = torch.nn.functional.normalize(torch.randn(50, 3, generator=random), dim=1)
    expected = _eval_sh_bases_fast(16, directions)[:, 1:]
    torch.testing.assert_close(harmonics(directions.T, 3).T, expected)
