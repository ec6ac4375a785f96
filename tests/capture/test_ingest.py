from datetime import datetime, timedelta

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mappearance import UserError, files
from mappearance.capture import ingest as module
from mappearance.capture.ingest import ingest
from mappearance.capture.privacy import hide
from mappearance.capture.quality import choose, measure
from mappearance.capture.telemetry import read_srt
from mappearance.scene.load import survey
from tests.capture.helpers import pan, write_video

PLACE = "+39.3300-076.6200/"


def clip(folder, name, clock="16:00:00", frames=None, **more):
    tags = {"creation_time": f"2024-06-21T{clock}Z", "location": PLACE}
    return write_video(folder / name, frames or pan(12, seed=len(name)), **tags | more)


def numbers(done):
    return [int(name[-10:-4]) for name in done.added["image"]]


def test_a_tag_that_is_not_utf_8_loses_only_its_odd_letters(tmp_path):
    video = clip(tmp_path, "a.mp4", make="CafQ", model="X")
    video.write_bytes(video.read_bytes().replace(b"CafQ", b"Caf\xe9"))
    assert set(ingest(video, tmp_path / "scene").added["device"]) == {"Caf? X"}


def test_frames_follow_the_motion_and_not_the_clock(tmp_path):
    moving = pan(40, step=2)
    done = ingest(clip(tmp_path, "a.mp4", frames=[moving[0]] * 30 + moving), tmp_path / "scene")
    assert sum(number < 30 for number in numbers(done)) <= 1
    assert 10 <= len(done.added) <= 14
    assert max(np.diff(numbers(done)[1:])) * 2 <= 0.125 * 96


def test_a_climb_keeps_its_frames_though_the_picture_hardly_moves():
    grey = pan(1)[0][..., 0].copy()
    heights = np.linspace(2, 100, 200)
    chosen = list(choose(((height, grey, measure(grey), height) for height in heights), 0.85))
    assert 20 < len(chosen) < 50
    assert np.diff(np.log(np.add(chosen, 5))).max() < 0.15


def test_blurred_and_burnt_frames_are_set_aside_with_the_reason(tmp_path):
    frames = pan(14)
    frames[4], frames[9] = cv2.GaussianBlur(frames[4], (0, 0), 3), np.full_like(frames[9], 255)
    done = ingest(clip(tmp_path, "a.mp4", frames=frames), tmp_path / "scene", overlap=1)
    assert numbers(done) == [n for n in range(14) if n not in (4, 9)]
    reasons = pd.read_csv(tmp_path / "scene" / "set_aside.csv")["reason"]
    assert [reason.split(":")[0] for reason in reasons] == ["blurred", "over-exposed"]
    assert len(list((tmp_path / "scene" / "images").rglob("*.jpg"))) == 12


def test_rotation_and_a_variable_frame_rate_are_honoured(tmp_path):
    frames, times = pan(4), [0, 0.1, 1.5, 1.54]
    for frame in frames:
        frame[:16, :16] = 200, 30, 30
    video = clip(tmp_path, "a.mp4", frames=frames, times=times, rotation=-90)
    done = ingest(video, tmp_path / "scene", overlap=1)
    start = datetime.fromisoformat("2024-06-21T12:00:00-04:00")
    expected = [(start + timedelta(seconds=t)).isoformat(timespec="milliseconds") for t in times]
    assert list(done.added["timestamp"]) == expected
    pixels = np.asarray(Image.open(tmp_path / "scene" / "images" / done.added["image"][0]))
    assert pixels.shape == (96, 64, 3)
    assert pixels[8, -8] == pytest.approx((200, 30, 30), abs=6)  # clockwise, as a phone upright


@pytest.mark.parametrize(
    ("cue", "clock", "expected"),
    [
        (
            '<font size="28">FrameCnt: 1\n2024-06-21 12:00:01.500\n[latitude: 39.5] '
            "[longitude: -76.25] [rel_alt: 60.0 abs_alt: 130.0]</font>",
            "12:00:00.500000",
            (39.5, -76.25, 60),
        ),
        (
            "2024-06-21 12:00:01,384,165\n[latitude : 39.5] [longtitude : -76.25] [altitude: 130]",
            "12:00:00.384000",
            (39.5, -76.25, np.nan),
        ),
        (
            "HOME(-76.1,39.1) 2024.06.21 12:00:01\nGPS(-76.25,39.5,16) BAROMETER:80.0",
            "12:00:00",
            (39.5, -76.25, 80),
        ),
        ("F/2.8, GPS (-76.25, 39.5, 19), D 24.5m, H 6.00m, H.S 2.0m/s", None, (39.5, -76.25, 6)),
        ("[latitude: 0.000000] [longitude: 0.000000] [rel_alt: 2]", None, (np.nan, np.nan, 2)),
    ],
)
def test_each_layout_of_dji_subtitles(tmp_path, cue, clock, expected):
    text = f"\ufeff1\n00:00:01,000 --> 00:00:02,000\n{cue}\n"
    (tmp_path / "a.SRT").write_text(text, encoding="utf-8", newline="\r\n")
    start, track = read_srt(tmp_path / "a.SRT")
    assert (start and start.time().isoformat()) == clock
    np.testing.assert_array_equal(track, [(1, *expected)])


def test_a_flight_takes_its_local_time_and_heights_from_the_subtitles(tmp_path):
    video = clip(tmp_path, "DJI_0001.MP4", "03:00:00", pan(3), times=[0, 0.5, 1])
    cues = (
        f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n2024-01-10 22:00:0{n}.000\n"
        f"[latitude: 39.33] [longitude: -76.62] [rel_alt: {60 + 40 * n}]\n\n"
        for n in range(2)
    )
    video.with_suffix(".SRT").write_text("".join(cues))
    ingest(tmp_path, tmp_path / "scene", overlap=1)
    table = survey(tmp_path / "scene").scene.conditions
    assert list(table["height"]) == [60, 80, 100]
    assert table["timestamp"].iloc[2] == "2024-01-10T22:00:01-05:00"
    assert list(table.iloc[0][["season", "time_of_day", "elevation"]]) == ["winter", "night", "low"]


def test_later_visits_add_to_the_scene_and_keep_the_users_edits(tmp_path):
    scene, first = tmp_path / "scene", clip(tmp_path, "a.mp4")
    before = files.file_digest(first)
    ingest(first, scene)
    table = pd.read_csv(scene / "metadata.csv").assign(session="mine", weather="clear")
    table.to_csv(scene / "metadata.csv", sep=";", decimal=",", index=False)

    later = [clip(tmp_path, "bb.mp4", "16:20:00"), clip(tmp_path, "ccc.mp4", "19:00:00")]
    ingest([first, *later], scene, labels={"Weather": "Sunny"})
    found = survey(scene).scene.conditions
    assert list(found.groupby("sequence")["session"].first()) == ["mine", "mine", "2024-06-21_1500"]
    assert set(found["weather"]) == {"clear"}
    assert set(pd.read_csv(scene / "metadata.csv")["longitude"]) == {-76.62}
    assert files.file_digest(first) == before
    assert ingest(tmp_path, scene).added.empty


def test_a_table_that_would_lose_its_meaning_is_refused(tmp_path):
    scene = tmp_path / "scene"
    ingest(clip(tmp_path, "a.mp4"), scene)
    edited = (scene / "metadata.csv").read_text().replace("latitude", "lat")
    (scene / "metadata.csv").write_text(edited)
    with pytest.raises(UserError, match="column names"):
        ingest(clip(tmp_path, "bb.mp4"), scene)
    assert (scene / "metadata.csv").read_text() == edited


def test_corrupt_and_undated_clips_are_named_and_the_rest_is_kept(tmp_path, capsys):
    clip(tmp_path, "good.mp4")
    write_video(tmp_path / "undated.mp4", pan(12, seed=3))
    (tmp_path / "noise.mp4").write_bytes(b"not a video" * 99)
    cut = clip(tmp_path, "cut.mp4", frames=pan(40))
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])

    done = ingest(tmp_path, tmp_path / "scene")
    assert len(done.failed) == 2
    assert "cut.mp4 is damaged" in done.failed[0] and "noise.mp4 is damaged" in done.failed[1]
    assert "undated.mp4 gives no capture time" in capsys.readouterr().err
    table = survey(tmp_path / "scene").scene.conditions
    assert list(table.groupby("sequence")["season"].first()) == ["summer", "unknown"]
    assert table["session"].nunique() == 2


def test_photographs_come_out_upright_and_without_tags(tmp_path):
    exif = Image.Exif()
    exif.update({274: 6, 271: "Maker", 315: "the owner's name"})
    exif.get_ifd(0x8769).update({36867: "2024:06:21 07:00:00", 41989: 26})
    (tmp_path / "album").mkdir()
    Image.fromarray(pan(1)[0]).save(tmp_path / "album" / "IMG (2).jpg", exif=exif)
    (tmp_path / "album" / "broken.jpg").write_bytes(b"\xff\xd8")

    done = ingest(tmp_path / "album", tmp_path / "scene", timezone="Asia/Tokyo")
    [row] = done.added.to_dict("records")
    assert (row["timestamp"], row["device"]) == ("2024-06-21T07:00:00.000+09:00", "Maker")
    assert "broken.jpg" in done.failed[0]
    path = tmp_path / "scene" / "images" / row["image"]
    assert Image.open(path).size == (64, 96)
    assert b"Exif" not in path.read_bytes() and b"owner" not in path.read_bytes()


@pytest.mark.parametrize(
    "settings",
    [{"labels": {"season": "monsoon"}}, {"labels": {"weather": ""}}, {"timezone": "Mars"}],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, settings):
    with pytest.raises(UserError):
        ingest(clip(tmp_path, "a.mp4"), tmp_path / "scene", **settings)
    assert not (tmp_path / "scene").exists()


def test_hiding_removes_the_detail_in_a_box_and_nothing_else():
    pixels = pan(1)[0]
    hidden, keep = hide(pixels, np.array([[0.5, 0.5, 0.4, 0.5], [1, 1, 0.01, 0.01]]))
    assert not keep[16:48, 29:67].any() and keep[:8].all()
    assert (hidden[keep] == pixels[keep]).all()
    assert hidden[~keep].std() < 0.4 * pixels[~keep].std()


def test_what_the_detector_finds_becomes_the_scenes_masks(tmp_path, monkeypatch):
    class Middle:
        def __init__(self, model):
            self.boxes = lambda pixels: np.array([[0.5, 0.5, 0.2, 0.2]])

    monkeypatch.setattr(module, "Detector", Middle)
    plain, people = clip(tmp_path, "a.mp4"), clip(tmp_path, "bb.mp4")
    ingest(plain, tmp_path / "scene")
    done = ingest([plain, people], tmp_path / "scene", blur_people=True)
    assert "is not blurred" in done.failed[0]
    masks = survey(tmp_path / "scene").reading.masks
    assert set(masks) == set(done.added["image"])
    mask = np.asarray(Image.open(next(iter(masks.values()))))
    assert (mask[32, 48], mask[0, 0]) == (0, 255)
