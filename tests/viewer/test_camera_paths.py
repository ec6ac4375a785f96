import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mappearance.camera import Camera
from mappearance.runs.camera_paths import around, through
from tests.scenes import look_at

places = st.tuples(st.integers(-90, 90), st.integers(10, 90), st.integers(1, 100))


def camera_at(place):
    return Camera(48, 36, 48, 48, 24, 18, look_at(np.array(place, float)))


@given(st.lists(places, min_size=1, max_size=6))
def test_a_flight_joins_its_ends_and_never_dips_below_its_views(stops):
    cameras = [camera_at(place) for place in stops]
    flight = through(cameras, 30, radian=50)
    assert len(flight) == 30
    for end in (0, -1):
        assert np.allclose(flight[end].world_to_camera, cameras[end].world_to_camera, atol=1e-5)
    assert min(camera.centre[2] for camera in flight) > min(z for *_, z in stops) - 1e-6


def test_a_flight_through_a_view_twice_does_not_spin():
    flight = through([camera_at((x, 80, 2)) for x in (-30, 0, 0, 30)], 60, radian=50)
    assert min(camera.forward @ (0, -1, 0) for camera in flight) > 0.9


@given(places)
def test_an_orbit_keeps_its_height_and_its_aim(place):
    middle = np.array([0, 0, 8.0])
    orbit = around(camera_at(place), 4, middle, np.array([0, 0, 1.0]))
    assert np.allclose(orbit[2].centre, np.multiply(place, (-1, -1, 1)))
    for camera in orbit:
        assert np.allclose(camera.world_to_camera, look_at(camera.centre))
