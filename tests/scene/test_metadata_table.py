from datetime import datetime, timedelta, timezone

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mappearance.conditions import sheet
from mappearance.conditions.cells import parse_degrees, parse_height, parse_times
from mappearance.errors import UserError
from mappearance.scene.load import load_scene
from mappearance.tables import read_csv, write_csv
from tests.scene.helpers import posed, said

NAMES = ["s/a.jpg", "s/été.jpg", "w/a.jpg"]
CLEAN = """image,timestamp,latitude,longitude,height,weather,time_of_day,lighting
s/a.jpg,2024-06-21T07:00:00,39.33,-76.62,1.5,clear,,NA
s/été.jpg,2024-03-04T19:30:00,39.33,-76.62,60.25,clear,dusk,001
w/a.jpg,2024-01-15T22:00:00,39.33,-76.62,100,cloudy,,NA
"""


def dates(*spellings):
    text = CLEAN
    for row, spelling in zip(CLEAN.splitlines()[1:], spellings, strict=True):
        text = text.replace(row.split(",")[1], spelling)
    return text


SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("\n", ",\n,,,\n\n"),
    "title": "sep=,\nCampus visits; 2024\nFile:,visits.xlsx\n\n" + CLEAN,
    "header again": CLEAN + CLEAN.splitlines()[0],
    "backslashes": CLEAN.replace("s/", ".\\images\\s\\").replace("w/", "D:\\site\\images\\w\\"),
    "synonyms": CLEAN.replace("clear", "Sunny").replace("cloudy", "overcast"),
    "headings": CLEAN.replace("image", "File name")
    .replace("height", "Height (m)")
    .replace("time_of_day", "Time of day")
    .replace("latitude", "lat"),
    "units": CLEAN.replace("39.33", "39.33° N").replace("-76.62", "76.62W").replace("100", "100 m"),
    "date and time": CLEAN.replace("T", ",").replace("timestamp", "Date,Time"),
    "day first": dates("21/06/2024 07:00", "04/03/2024 19:30", "15/01/2024 22:00"),
    "month first": dates("6/21/24 7:00 AM", "3/4/24 7:30 PM", "1/15/24 10:00 PM"),
    "words": dates('"June 21, 2024 7:00"', "4 Mar 2024 19:30", "15-Jan-2024 22:00"),
    "machines": dates("2024:06:21 07:00:00", "45355.8125", "1705374000"),
    "offsets": dates("2024-06-21T11:00Z", "2024-03-04 19:30 GMT-5", "2024-01-16 03:00 UTC"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return load_scene(posed(tmp_path_factory.mktemp("clean"), NAMES, CLEAN)).conditions


def test_a_clean_table(clean):
    assert clean["timestamp"].iloc[0] == "2024-06-21T07:00:00-04:00"
    assert list(clean["elevation"]) == ["ground", "low", "high"]
    assert list(clean["lighting"]) == ["NA", "001", "NA"]


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it(tmp_path, clean, way):
    scene = load_scene(posed(tmp_path, NAMES, SAVED[way]))
    pd.testing.assert_frame_equal(scene.conditions, clean)
    assert not scene.faults


def test_a_workbook(tmp_path, clean):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    page = book.create_sheet()
    header, *rows = (line.split(",") for line in CLEAN.splitlines())
    page.append(header)
    for name, time, *cells in rows:
        page.append([name, datetime.fromisoformat(time), *map(float, cells[:3]), *cells[3:]])
    page.merge_cells("F2:F3")
    book.save(posed(tmp_path, NAMES) / "metadata.xlsx")
    pd.testing.assert_frame_equal(load_scene(tmp_path).conditions, clean)
    (tmp_path / "metadata.xlsx").write_bytes(b"PK\3\4")
    with pytest.raises(UserError, match=r"Cannot read .*metadata\.xlsx"):
        load_scene(tmp_path)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,timestamp\n*,03/04/2024 10:00", "day or the month.*row 2: '03/04/2024 10:00'"),
        ("image,timestamp\ns/*,13/04/2024\nw/*,04/13/2024", "day first in some rows"),
        ("image,timestamp\n*,2024-06-21 07:00 CST", "abbreviation CST"),
        ("image,timestamp\n*,21 June 07:00", "lacks a year"),
        ("image,timestamp\n*,07:00", "not a date"),
        ("image,timezone\n*,localtime", "no time zone"),
        ('image,height\n*,"1,200"', "thousands"),
        ("image;height\ns/*;1,5\nw/*;1.200", "thousands.*row 3"),
        ("image,height\n*,1,5", "row 2, has more cells"),
        ("image,height\n*,inf", "not a number"),
        ("image,latitude,longitude\n*,139.3,10", "between -90 and 90"),
        ("image,latitude\n*,39.3", "only one of"),
        ("image,season\n*,wintr", "none of spring"),
        ("image,weather\na.jpg,clear", "several images"),
        ("image,weather\ns/a.jpg,clear\ns/a.jpg,rain", "rows 2 and 3"),
        ("image,weather\ns/*,clear\n*/a.jpg,rain", "neither is the more specific"),
        ("image,weather,Weather\n*,clear,rain", "twice"),
        ("image,role\n*,train", "Rename"),
        ("image,all\n*,yes", "Rename"),
        ('image,weather\ns/*,"clear\nw/*,rain', "quote in row 2"),
        ("picture,weather\n*,clear", "no header row"),
        ("", "no header row"),
        ("image,season,height\n*,wintr,tall", "(?s)`season`.*`height`"),
    ],
)
def test_what_is_ambiguous_or_wrong_names_its_cause(tmp_path, table, cause):
    with pytest.raises(UserError, match=cause):
        load_scene(posed(tmp_path, NAMES, table))


def test_another_encoding_is_refused_with_the_remedy(tmp_path):
    (posed(tmp_path, NAMES) / "metadata.csv").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(UserError, match="CSV UTF-8"):
        load_scene(tmp_path)


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_TABLE_ROWS", 2)
    with pytest.raises(UserError, match="over 2 rows"):
        load_scene(posed(tmp_path, NAMES, CLEAN))


@pytest.mark.parametrize("order", [1, -1])
def test_the_more_specific_row_wins_cell_by_cell(tmp_path, order):
    rows = ["**/*.jpg,clear,hall", "s/*.jpg,rain,", "s/a.jpg,snow,", "w/a.jpg,,unknown", "x/*,fog,"]
    scene = load_scene(
        posed(tmp_path, NAMES, "\n".join(["image,weather,building", *rows[::order]]))
    )
    assert list(scene.conditions["weather"]) == ["snow", "rain", "clear"]
    assert list(scene.conditions["building"]) == ["hall", "hall", "unknown"]
    assert said(scene, "match no image", "'x/*'")


def test_a_folder_s_row_beats_a_row_for_every_jpeg(tmp_path):
    scene = load_scene(posed(tmp_path, NAMES, "image,weather\n*.jpg,clear\ns,rain"))
    assert list(scene.conditions["weather"]) == ["rain", "rain", "clear"]


def test_only_columns_of_labels_are_axes(tmp_path):
    names = [f"{i}.jpg" for i in range(14)]
    rows = [f"{n},{20 + i / 10},{('LED', 'led', 'sun')[i % 3]},hm" for i, n in enumerate(names)]
    table = "\n".join(["image,temperature,light_source,notes", *rows])
    scene = load_scene(posed(tmp_path, names, table))
    assert scene.axes[4:] == ("light_source",)
    assert scene.conditions["light_source"].nunique() == 2
    assert said(scene, "no axes", "temperature")


def test_numbers_with_units():
    assert parse_degrees("76°37'12\"W", "ew") == pytest.approx(-76.62)
    assert parse_degrees("N 39° 19′ 48′′", "ns") == pytest.approx(39.33)
    assert parse_degrees("−33,9", "ns") == -33.9
    assert parse_height("1.200,5", decimal_comma=True) == parse_height("1,200.5") == 1200.5
    assert parse_height("100 ft") == pytest.approx(30.48)


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%b %d %Y %I:%M:%S %p"]),
    st.sampled_from([None, timezone(timedelta(hours=-3.5))]),
)
def test_unambiguous_spellings_give_the_time_back(moment, spelling, zone):
    moment = moment.replace(microsecond=0, tzinfo=zone)
    [parsed] = parse_times([moment.strftime(f"{spelling} %z").strip()])
    assert parsed.moment == moment


@given(st.lists(st.text("=+-@'\t\r\n\",; aé0") | st.sampled_from(["NA", "001"]), min_size=1))
def test_our_own_tables_give_the_same_text_back(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "own.csv"
    frame = pd.DataFrame({"=label": labels, "n": -3, "psnr": -0.1 - 0.2})
    write_csv(frame, path)
    pd.testing.assert_frame_equal(read_csv(path, numeric=["n", "psnr"]), frame)
    raw = pd.read_csv(path, dtype=str, na_filter=False)
    assert not any(cell.startswith(tuple("=+-@")) for cell in [*raw, *raw.iloc[:, 0]])
