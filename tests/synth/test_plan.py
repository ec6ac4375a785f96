"""The site, the calendar and the routes, with nothing rendered."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from mappearance.conditions.labels import season_of, time_of_day_of
from mappearance.conditions.sun import sun_position
from mappearance.synth.buildings import construct
from mappearance.synth.routes import routes, share_out
from mappearance.synth.schedule import DURATION, SESSIONS, schedule
from mappearance.synth.site import LAMPS, PLACES, plan_site
from mappearance.synth.trees import vegetation


@pytest.mark.parametrize("seed", range(len(PLACES)))
def test_each_session_keeps_its_season_and_time_of_day_from_start_to_end(seed):
    site = plan_site(seed)
    sessions = schedule(site)
    ends = [session.middle + side * DURATION for session in sessions for side in (-0.5, 0.5)]
    suns = zip(*sun_position(pd.DatetimeIndex(ends), site.latitude, site.longitude), strict=True)
    found = [
        (season_of(time.month, site.latitude), time_of_day_of(*sun))
        for time, sun in zip(ends, suns, strict=True)
    ]
    for session, start, end in zip(sessions, found[::2], found[1::2], strict=True):
        last_word = session.name.split("-")[-1]
        expected = last_word if last_word in ("dusk", "night") else "day"
        assert start == end == (session.season, expected)
    assert len({session.date for session in sessions}) == len(SESSIONS) == 24
    assert Counter(session.weather for session in sessions) == {"clear": 16, "cloudy": 8}


def test_a_seed_gives_another_site_and_other_dates():
    first, again, other = plan_site(0), plan_site(0), plan_site(len(PLACES))
    assert np.array_equal(first.trees, again.trees)
    assert not np.allclose(first.buildings[0].centre, other.buildings[0].centre)
    assert [one.date for one in schedule(first)] != [one.date for one in schedule(other)]


@pytest.mark.parametrize("seed", range(6))
def test_routes_are_continuous_and_keep_clear_of_buildings_and_trunks(seed):
    site = plan_site(seed)
    assert len(site.lamps) == LAMPS
    for route in routes(site, SESSIONS[seed]):
        poses = route.poses(np.linspace(0, 1, 200))
        centres, forward = poses[:, :3, 3], poses[:, :3, 2]
        assert np.allclose(np.linalg.det(poses), 1)
        assert np.linalg.norm(np.diff(centres, axis=0), axis=1).max() < 2.5
        assert np.degrees(np.linalg.norm(np.diff(forward, axis=0), axis=1)).max() < 4
        for building in site.buildings:
            above = centres[:, 2] > building.eaves + 6
            assert np.all(above | (building.distance(centres[:, :2]) > 2))
        assert np.all((centres[:, 2] > 15) | (KDTree(site.trees).query(centres[:, :2])[0] > 3))


@pytest.mark.parametrize("frames", [6, 7, 11, 24, 25, 500])
def test_every_route_gets_a_frame_and_the_total_is_exact(frames):
    counts = share_out(frames, routes(plan_site(0), SESSIONS[0]))
    assert counts.sum() == frames
    assert counts.min() >= 1


def test_only_the_hall_is_the_same_after_a_half_turn():
    def unchanged(building):
        shell = construct(building, seed=0, snowy=False)
        half = len(shell.panels) // 2
        centre = np.append(building.centre, 0)
        return all(
            np.array_equal(front.texture, back.texture)
            and np.allclose((front.corners - centre) * (-1, -1, 1), back.corners - centre)
            for front, back in zip(shell.panels[:half], shell.panels[half:], strict=True)
        )

    hall, library = plan_site(0).buildings[:2]
    assert unchanged(hall)
    assert not unchanged(library)


def test_leaves_turn_in_autumn_and_fall_from_branches_that_stay():
    site = plan_site(0)
    summer, autumn, winter = (vegetation(site, one) for one in ("summer", "autumn", "winter"))
    red, green, _ = summer.colours.mean(axis=0)
    assert green > red
    red, green, _ = autumn.colours.mean(axis=0)
    assert red > green
    assert len(winter.corners) < 0.6 * len(summer.corners)
    assert KDTree(summer.corners[:, 0]).query(winter.corners[:, 0])[0].max() == 0
