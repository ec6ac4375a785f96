import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL.ExifTags import GPS, Base

from mappearance.conditions import labels
from mappearance.conditions.exif import Exif, exif_of
from mappearance.conditions.sun import sun_position
from mappearance.errors import UserError
from mappearance.scene.images import opened
from mappearance.scene.load import load_scene
from tests.scene.helpers import BALTIMORE, posed, said, save, surveyed, write_model

TAKEN = "2024:06:21 07:00:00"


def read_exif(path):
    with opened(path) as image:
        return exif_of(image)


def only(scene):
    return scene.conditions.iloc[0]


def test_the_sun_matches_the_example_in_nrel_s_report():
    [azimuth], [elevation] = sun_position(["2003-10-17T12:30:30-07:00"], 39.742476, -105.1786)
    assert (azimuth, elevation) == pytest.approx((194.340, 39.872), abs=0.002)


def test_labels_at_their_boundaries():
    assert [labels.elevation_of(h) for h in (9.9, 10, 80, 80.1)] == ["ground", "low", "low", "high"]
    suns = [(90, 6.1), (90, 6), (270, -6), (270, -6.1)]
    assert [labels.time_of_day_of(*sun) for sun in suns] == ["day", "dawn", "dusk", "night"]
    seasons = [labels.season_of(month, 40) for month in (2, 3, 6, 11, 12)]
    assert seasons == ["winter", "spring", "summer", "autumn", "winter"]


@given(st.integers(1, 12))
def test_the_south_is_half_a_year_apart(month):
    assert labels.season_of(month, -30) == labels.season_of((month + 5) % 12 + 1, 30)


@pytest.mark.parametrize("machine", ["Asia/Tokyo", "America/Los_Angeles"])
def test_the_zone_comes_from_the_place(tmp_path, monkeypatch, machine):
    save(tmp_path / "a.jpg", taken=TAKEN, gps=BALTIMORE)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", machine)
        time.tzset()
        image = only(surveyed(tmp_path))
    time.tzset()
    assert image["timestamp"] == "2024-06-21T07:00:00-04:00"
    assert (image["time_of_day"], image["season"]) == ("day", "summer")


def test_without_zone_or_place_one_is_asked_for(tmp_path):
    save(tmp_path / "images/a.jpg", taken=TAKEN)
    scene = load_scene(posed(tmp_path, ["a.jpg"]))
    assert only(scene)["timestamp"] == "unknown"
    assert said(scene, "--timezone", "latitude")
    image = only(surveyed(tmp_path, timezone="America/New_York"))
    assert (image["timestamp"], image["season"]) == ("2024-06-21T07:00:00-04:00", "unknown")
    with pytest.raises(UserError, match="--timezone"):
        load_scene(posed(tmp_path, ["a.jpg"], f"image,timestamp\na.jpg,{TAKEN}\n"))


def test_an_edit_time_is_no_capture_time(tmp_path):
    path = save(tmp_path / "a.jpg", tags={Base.DateTime: TAKEN}, camera={Base.OffsetTime: "+08:00"})
    assert read_exif(path) == Exif()


def test_an_offset_is_kept_and_shown_in_the_local_zone(tmp_path):
    save(tmp_path / "a.jpg", taken=TAKEN, camera={Base.OffsetTimeOriginal: "+02:00"})
    assert only(surveyed(tmp_path))["timestamp"] == "2024-06-21T07:00:00+02:00"
    save(tmp_path / "b.jpg", gps=BALTIMORE)
    assert only(surveyed(tmp_path))["timestamp"] == "2024-06-21T01:00:00-04:00"


@pytest.mark.parametrize(
    ("clock", "expected", "conflict"),
    [("13:00:00", "07:00:00", True), ("07:00:20", "07:00:20", False)],
)
def test_gps_time_overrules_a_clock_left_in_another_zone(tmp_path, clock, expected, conflict):
    gps = BALTIMORE | {GPS.GPSDateStamp: "2024:06:21", GPS.GPSTimeStamp: (11.0, 0.0, 0.0)}
    save(tmp_path / "a.jpg", taken=f"2024:06:21 {clock}", gps=gps)
    scene = surveyed(tmp_path)
    assert only(scene)["timestamp"] == f"2024-06-21T{expected}-04:00"
    assert said(scene, "GPS time", "a.jpg: +6 h") == conflict


def test_height_is_relative_altitude_and_never_gps_altitude(tmp_path):
    forms = b'drone-dji:RelativeAltitude="+100.00"', b"<drone-dji:RelativeAltitude>+100</", b""
    for name, altitude, xmp in zip("abc", (165.0, 182.0, 170.0), forms, strict=True):
        save(tmp_path / f"{name}.jpg", gps=BALTIMORE | {GPS.GPSAltitude: altitude}, xmp=xmp)
    images = surveyed(tmp_path).conditions
    assert list(images["elevation"]) == ["high", "high", "unknown"]
    np.testing.assert_equal(images["height"].to_numpy(), [100, 100, np.nan])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.heic", "a.webp"])
def test_exposure_and_device(tmp_path, name):
    camera = {Base.ExposureTime: 0.01, Base.FNumber: 2.0, Base.ISOSpeedRatings: 200}
    tags = {Base.Make: "NIKON CORPORATION", Base.Model: "NIKON D90\0\0"}
    exif = read_exif(save(tmp_path / name, tags=tags, camera=camera))
    assert (exif.exposure, exif.device) == (0.5, "NIKON D90")


def test_placeholders_and_damage_in_exif_are_unknown(tmp_path):
    gps = BALTIMORE | dict.fromkeys((GPS.GPSLatitude, GPS.GPSLongitude), (0.0, 0.0, 0.0))
    camera = {Base.ExposureTime: 0.01, Base.FNumber: 0.0, Base.ISOSpeedRatings: 200}
    path = save(tmp_path / "a.jpg", taken="0000:00:00 00:00:00", gps=gps, camera=camera)
    assert read_exif(path) == Exif()
    assert read_exif(save(tmp_path / "b.png", exif=b"Exif\0\0MM\0*\xff\xff")) == Exif()


def test_stated_beats_exif_and_both_beat_derived(tmp_path):
    save(tmp_path / "images/a.jpg", taken=TAKEN, gps=BALTIMORE, tags={Base.Model: "Phone"})
    table = "image,timestamp,season,time_of_day\na.jpg,2024-03-02 23:00,Winter,day\n"
    scene = load_scene(posed(tmp_path, ["a.jpg"], table))
    stated = ["2024-03-02T23:00:00-05:00", "winter", "day", "Phone"]
    assert list(only(scene)[["timestamp", "season", "time_of_day", "device"]]) == stated
    assert said(scene, "the sun says the opposite")


def test_a_date_is_not_midnight(tmp_path):
    table = "image,timestamp,latitude,longitude\na.jpg,2024-06-21,-33.9,151.2\n"
    image = only(load_scene(posed(tmp_path, ["a.jpg"], table)))
    assert list(image[["season", "time_of_day", "session"]]) == ["winter", "unknown", "2024-06-21"]


@pytest.mark.parametrize("moment", ["2024-11-03 01:30", "2024-03-10 02:30"])
def test_a_time_in_the_hour_of_a_clock_change_is_refused(tmp_path, moment):
    posed(tmp_path, ["a.jpg"], f"image,timestamp,timezone\na.jpg,{moment},America/New_York\n")
    with pytest.raises(UserError, match="clocks change"):
        load_scene(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("%Y%m%d_%H%M%S", "PXL_20240621_070000123.jpg"),
        ("%y-%m-%d/*_%H.%M", "24-06-21/walk_07.00.jpg"),
        ("%s", "1718967600.jpg"),
    ],
)
def test_times_from_names(tmp_path, pattern, name):
    save(tmp_path / name)
    save(tmp_path / "other.jpg")
    scene = surveyed(tmp_path, name_time=pattern, timezone="America/New_York")
    assert only(scene)["timestamp"] == "2024-06-21T07:00:00-04:00"
    assert said(scene, "do not match", "other.jpg")


@pytest.mark.parametrize("pattern", ["%H%M", "%d-%m", "%Y%m%d%Q", "%Y%m%d%d"])
def test_a_pattern_without_a_date_is_refused(tmp_path, pattern):
    with pytest.raises(UserError, match="--name-time"):
        surveyed(posed(tmp_path, ["a.jpg"]), name_time=pattern)


def test_a_gap_or_a_change_of_labels_starts_a_session(tmp_path):
    rows = [
        "21 12:00,clear,2",
        "21 12:29,clear,100",  # another elevation is the same session
        "21 12:59,clear,2",
        "21 13:00,cloudy,2",
        "22 23:50,clear,2",
        "23 00:10,clear,2",
    ]
    table = "image,timestamp,weather,height,timezone\n"
    table += "".join(f"{i}.jpg,2024-06-{row},+02:00\n" for i, row in enumerate(rows))
    scene = load_scene(posed(tmp_path, [f"{i}.jpg" for i in range(6)], table))
    days = ["21_1200", "21_1200", "21_1259", "21_1300", "22", "22"]
    assert list(scene.conditions["session"]) == [f"2024-06-{day}" for day in days]


def test_a_session_of_mixed_labels_is_reported(tmp_path):
    posed(tmp_path, ["a.jpg", "b.jpg"], "image,session,weather\na.jpg,s,clear\nb.jpg,s,rain\n")
    assert said(load_scene(tmp_path), "mix", "s: clear and rain")


def test_a_condition_without_a_registered_image_is_said_loudly(tmp_path):
    posed(tmp_path, ["d1.jpg", "d2.jpg", "n1.jpg"], "image,time_of_day\nd*,day\nn*,night\n")
    write_model(tmp_path / "sparse/0", ["d1.jpg"])
    scene = load_scene(tmp_path)
    assert scene.unregistered == ("d2.jpg", "n1.jpg")
    assert said(scene, "NO IMAGE IS REGISTERED", "time_of_day=night")
    assert said(scene, "2 of 3 images are not registered", "time_of_day=day: 1 of 2")


@pytest.mark.parametrize(("scale", "up"), [(1, 1), (0.5, 1), (1, -1)])
def test_heights_come_from_poses_only_if_gps_shows_them_metric_and_upright(tmp_path, scale, up):
    centres = np.array([(0, 0, 31.5), (100, 0, 90), (0, 100, 130), (100, 100, 32)])
    rows = [
        f"{i}.jpg,{y / 111_200},{10 + x / 111_200},{'' if i else 1.5}\n"
        for i, (x, y, _) in enumerate(centres)
    ]
    table = "".join(["image,latitude,longitude,height\n", *rows])
    posed(tmp_path, [f"{i}.jpg" for i in range(4)], table, centres=centres * scale * (1, up, up))
    expected = [1.5, 60, 100, 2] if scale == up == 1 else [1.5, np.nan, np.nan, np.nan]
    np.testing.assert_equal(load_scene(tmp_path).conditions["height"].to_numpy(), expected)


def test_a_metric_scene_finds_its_ground_in_the_points(tmp_path):
    posed(tmp_path, ["a.jpg"], centres=[(0, 0, 90)])
    (tmp_path / "scene.json").write_text('{"metric": true}')
    assert said(load_scene(tmp_path), "where the ground is")
    points = (f"{i} {i} 0 {z} 0 0 0 0\n" for i, z in enumerate([30] * 10 + [45] * 5))
    (tmp_path / "sparse/0/points3D.txt").write_text("".join(points))
    assert only(load_scene(tmp_path))["height"] == 60
