"""The sky, the cameras, and the tracer's conventions on a scene simple enough to predict."""

import numpy as np
import pandas as pd
import pytest

from mappearance.conditions.sun import sun_position
from mappearance.synth import tracer
from mappearance.synth.cameras import DRONE, PHONE, meter
from mappearance.synth.scenery import Scenery
from mappearance.synth.schedule import schedule, sun_directions
from mappearance.synth.shapes import Panel, box
from mappearance.synth.site import plan_site
from mappearance.synth.sky import LUMINANCE, ROWS, sky_map, sunlight

SITE = plan_site(0)
SESSIONS = {session.name: session for session in schedule(SITE)}
SIDE = 64


def sun_at(elevation):
    return np.array([0, np.cos(np.radians(elevation)), np.sin(np.radians(elevation))])


def empty_field(session):
    """A grey plain with a block hanging 8 m over the origin."""
    across, up, _ = 400 * np.eye(3)
    plain = Panel(np.array([-200.0, -200, 0]), across, up, np.full((2, 2, 3), 0.5))
    windows = np.tile(box((0, 0, -5), (1, 1, 1), (0, 0, 0)).corners, (20, 1, 1, 1))
    scenery = Scenery([plain], box((0, 0, 7.5), (2, 2, 1), (0.5, 0.5, 0.5)), windows)
    return tracer.Tracer(SITE, scenery, session)


def from_above(field, seed=0):
    """Luminance from 40 m straight up, with +x to the right and +y at the top."""
    pose = np.diag([1.0, -1, -1, 1])
    pose[2, 3] = 40
    return field.radiance(pose, DRONE, (SIDE, SIDE), 16, seed) @ LUMINANCE


def test_light_has_real_magnitudes_and_reddens_towards_sunset():
    assert 80e3 < sunlight(sun_at(60)) @ LUMINANCE < 125e3
    red, _, blue = sunlight(sun_at(4))
    assert red > 2 * blue
    rng = np.random.default_rng(0)
    noon, dusk, night = (sky_map(sun_at(angle), "clear", rng)[0, 0] for angle in (40, -4, -20))
    assert noon[2] > noon[0]
    assert 500 < noon @ LUMINANCE < 8000
    assert 1 < dusk @ LUMINANCE < 50
    assert night @ LUMINANCE < 0.1


def test_cloud_is_brightest_overhead_and_returns_more_of_the_town_at_night():
    rng = np.random.default_rng(0)
    day = sky_map(sun_at(40), "cloudy", rng) @ LUMINANCE
    assert day[:4].mean() > 2 * day[ROWS // 2].mean()
    cloudy, clear = (sky_map(sun_at(-20), one, rng) @ LUMINANCE for one in ("cloudy", "clear"))
    assert cloudy.mean() > 3 * clear.mean()


def test_exposure_is_a_linear_gain_that_follows_the_light():
    scene = np.random.default_rng(0).uniform(500, 4000, (8, 8, 3))
    exposure = meter(scene, snowy=False)
    assert meter(scene * 8, snowy=False) == pytest.approx(exposure / 8)
    assert np.array_equal(PHONE.develop(scene, exposure), PHONE.develop(scene * 4, exposure / 4))
    phone, drone = (device.develop(scene, exposure).astype(int) for device in (PHONE, DRONE))
    assert 100 < phone.mean() < 140
    assert np.abs(phone - drone).mean() > 3


def test_a_shadow_falls_where_the_timestamp_and_place_put_it():
    session = SESSIONS["summer-morning"]
    times = pd.DatetimeIndex([session.middle])
    field, sun = empty_field(session), sun_directions(SITE, times)[0]
    field.move_sun(sun)
    image = from_above(field)
    assert np.median(image) > 0.5 / np.pi * sun[2] * (sunlight(sun) @ LUMINANCE)

    rows, columns = np.nonzero(image < 0.5 * np.median(image))
    offset = np.array([columns.mean(), rows.mean()]) + 0.5 - SIDE / 2
    east, north = SITE.to_world[:2, :2] @ (offset * (1, -1)) * 40 / DRONE.focal_length(SIDE)
    azimuth, elevation = sun_position(times, SITE.latitude, SITE.longitude)
    assert np.degrees(np.arctan2(-east, -north)) % 360 == pytest.approx(azimuth[0], abs=1.5)
    assert np.degrees(np.arctan2(8, np.hypot(east, north))) == pytest.approx(elevation[0], abs=1.5)


def test_the_afterglow_is_on_the_side_of_the_sun():
    session = SESSIONS["autumn-dusk"]
    field = empty_field(session)
    x, y, _ = sun_directions(SITE, pd.DatetimeIndex([session.middle]))[0]
    brightness = []
    for angle in np.arctan2(y, x) + np.arange(4) * np.pi / 2:
        forward, down = np.array([np.cos(angle), np.sin(angle), 0]), np.array([0, 0, -1])
        pose = np.eye(4)
        pose[:3] = np.column_stack([np.cross(down, forward), down, forward, (0, 0, 30)])
        brightness.append(field.radiance(pose, DRONE, (16, 16), 16, 0)[:8].mean())
    assert brightness[0] > 2 * max(brightness[1:])


def test_lamplight_is_nearly_free_of_noise():
    field = empty_field(SESSIONS["winter-night"])
    first, second = from_above(field, seed=1), from_above(field, seed=2)
    assert first.mean() > 0.5
    assert 0 < np.median(np.abs(first - second) / first) < 0.02


def test_an_old_llvm_is_not_used(monkeypatch):
    monkeypatch.setattr(tracer.drjit.detail, "llvm_version", lambda: (15, 0, 6))
    assert tracer.variant() == "scalar_rgb"
