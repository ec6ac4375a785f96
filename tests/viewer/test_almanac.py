from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mappearance.conditions.labels import MAIN_AXES, VALUES
from mappearance.errors import UserError
from mappearance.runs.almanac import Almanac, time_of

NOON = {
    "timestamp": "2024-06-21T12:00:00-04:00",
    "season": "summer",
    "time_of_day": "day",
    "weather": "clear",
    "lamps": "Off",
    "exposure": 0.01,
}
BALTIMORE = NOON | {"latitude": 39.33, "longitude": -76.62}
SYDNEY = {"timestamp": "2024-06-21T12:00:00+10:00", "latitude": -33.9, "longitude": 151.2}


def metadata(base, at=None, weather=None, **labels):
    almanac = Almanac([base, {"weather": "light-snow", "lamps": "On"}], [*MAIN_AXES, "lamps"])
    return almanac.metadata(base, *almanac.read(base, at, weather, labels))


@pytest.mark.parametrize(
    "at",
    [
        "2025-01-15 22:00",
        " 2025-01-15T22:00:00-05:00 ",
        "2025-01-16T03:00Z",
        "15 Jan 2025 10pm",
        "2025:01:15 22:00:00",
        datetime(2025, 1, 15, 22),
        datetime(2025, 1, 16, 3, tzinfo=UTC),
    ],
)
def test_a_time_is_on_the_scenes_clocks_and_settles_sun_and_labels(at):
    found = metadata(BALTIMORE, at)
    assert found["timestamp"] == "2025-01-15T22:00:00-05:00"
    assert (found["season"], found["time_of_day"], found["weather"]) == ("winter", "night", "clear")
    assert found["sun_elevation"] < -50
    assert "exposure" not in found


def test_a_date_means_noon():
    assert metadata(BALTIMORE, date(2024, 12, 1)) == metadata(BALTIMORE, "2024-12-01 12:00")


def test_what_is_not_given_stays_as_it_was():
    assert metadata(BALTIMORE) == BALTIMORE
    changed = metadata(BALTIMORE, weather=" Overcast", Lamps="on")
    assert changed == BALTIMORE | {"weather": "cloudy", "lamps": "On"}
    assert "weather" not in metadata(BALTIMORE, weather="unknown")


@pytest.mark.parametrize("base", [BALTIMORE, SYDNEY])
@pytest.mark.parametrize("season", VALUES["season"])
def test_conditions_in_place_of_a_time_get_a_time_that_agrees(base, season):
    for light in VALUES["time_of_day"]:
        found = metadata(base, f"{season}-{light}")
        assert (found["season"], found["time_of_day"]) == (season, light)
        assert found == metadata(base, found["timestamp"])


def test_a_stated_label_beats_the_time_and_the_conflict_is_named():
    found = metadata(BALTIMORE, "2024-07-01 12:00", season="winter")
    conflicts = Almanac([BALTIMORE], MAIN_AXES).contradictions(found, {"season": "winter"})
    assert conflicts == ["season=winter is kept, but the time makes it summer"]


def test_without_a_place_nothing_is_guessed_from_the_time():
    found = metadata(NOON, "2024-12-01 23:00")
    assert found == {"timestamp": "2024-12-01T23:00:00-04:00", "weather": "clear", "lamps": "Off"}


def test_a_zone_that_the_scene_states_beats_that_of_its_place():
    base = BALTIMORE | {"timestamp": "2024-06-21T16:00:00+00:00"}
    assert metadata(base, "2024-07-01 16:00")["timestamp"] == "2024-07-01T16:00:00+00:00"


def test_a_scene_without_times_works_on_labels():
    assert metadata({"lamps": "Off"}, "fall-night") == {
        "lamps": "Off",
        "season": "autumn",
        "time_of_day": "night",
    }
    with pytest.raises(UserError, match=r"no times.*--label.*lamps: Off, On"):
        metadata({"lamps": "Off"}, "2024-06-21 12:00")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "03/04/2024 10:00"}, "ambiguous"),
        ({"at": "2024-11-03 01:30"}, "clocks of America/New_York change"),
        ({"at": "2024-03-10 02:30"}, "clocks of America/New_York change"),
        ({"at": "teatime"}, "not a date and time"),
        ({"at": ""}, "is no time"),
        ({"at": "winter-summer"}, "both winter and summer"),
        ({"weather": "cloudyy"}, "Choose from clear, cloudy, light-snow"),
        ({"lamp": "On"}, "Did you mean 'lamps'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(UserError, match=message):
        metadata(BALTIMORE, **options)


@given(st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)))
def test_an_instant_stays_the_same_instant(moment):
    local = time_of(metadata(BALTIMORE, moment))
    assert local == moment
    assert local.utcoffset() in (timedelta(hours=-5), timedelta(hours=-4))
