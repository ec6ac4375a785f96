import pytest

from mappearance.errors import UserError
from tests.protocol.tables import only_split, scene_of, table_of, year

ROWS = [row | {"lighting": "dark" if row["height"] == 2 else "Bright"} for row in year()]
SCENE = scene_of(ROWS)


@pytest.mark.parametrize(
    ("expression", "query"),
    [
        ("winter-night", "season == 'winter' and time_of_day == 'night'"),
        (" Night - WINTER ", "season == 'winter' and time_of_day == 'night'"),
        ("fall-sunny", "season == 'autumn'"),
        ("weather=overcast", "weather == 'cloudy'"),
        ("aerial", "height > 10"),
        ("elevation!=aerial", "height < 10"),
        ("height>=100", "height >= 100"),
        ("height > 60 & height < 120", "height == 100"),
        ("winter&lighting=bright", "season == 'winter' and height > 2"),
        ("winter-night,summer", "session == 'winter_night' or season == 'summer'"),
        ("spring,winter&day", "season == 'spring' or session == 'winter_day'"),
        ("time-of-day==night&session=winter_night", "session == 'winter_night'"),
        ("timestamp>=2024-07-15", "season in ('summer', 'autumn')"),
        ("timestamp>2024-07-15", "season == 'autumn'"),
        ("timestamp<=2024-01-15", "season == 'winter'"),  # 23:00 local is the 16th in UTC
        ("timestamp=2024-04-15", "season == 'spring'"),
        ("timestamp>=2024-10-15T20:00", "session == 'autumn_night'"),
        ("timestamp>=2024-10-15T16:00Z", "season == 'autumn'"),
        ("timestamp>=75%", "season == 'autumn'"),
    ],
)
def test_an_expression_holds_out_what_it_says(expression, query):
    table = table_of(SCENE, expression)
    assert list(table.index[table["role"] == "heldout"]) == list(table.query(query).index)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("season>3", "its values of season are"),
        ("wintr-night", "Did you mean 'winter-night'"),
        ("dl3vd", "Did you mean 'dl3dv'"),
        ("winter_day", "Did you mean 'session=winter_day'"),
        ("lightning=dark", "Did you mean 'lighting'"),
        ("lighting=drak", "Did you mean 'dark'"),
        ("dawn", "matches no image.*are day, night"),
        ("summer-cloudy", "never the same ones"),
        ("height>500", "runs from 2.* to 120"),
        ("building=library", "no image's building is known"),
        ("height>0", "matches every image"),
        ("lighting=dark", "32 images.*96 more are unused.*nothing to train on"),
        ("winter-summer", "For either, write winter,summer"),
        ("height>=tall", "plain number"),
        ("height>nan", "plain number"),
        ("timestamp>=03/04/2024", "2024-09-01"),
        ("winter,", "incomplete term"),
        ("winter-", "incomplete term"),
        ("height>=", "incomplete term"),
        ('device="x', "quote"),
        ("weather=unknown", "cannot be held out"),
        ("x" * 20_000, "up to 10000 characters"),
        ("", "empty"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_gets_one_clear_message(expression, message):
    with pytest.raises(UserError, match=message):
        only_split(SCENE, expression)


def test_labels_may_hold_the_signs_of_an_expression():
    odd = {"weather": "partly-cloudy", "device": "A&B, Inc."}
    scene = scene_of([row | odd if row["season"] == "winter" else row for row in year()])
    expected = only_split(scene, "winter-night").images("heldout")
    for expression in ("partly-cloudy-night", 'night&device="A&B, Inc."'):
        assert only_split(scene, expression).images("heldout") == expected


def test_a_range_works_on_a_users_own_numbers():
    scene = scene_of([row | {"snow": str(len(row["session"]))} for row in year()])
    table = table_of(scene, "snow>10.5")
    assert set(table.query("role == 'heldout'")["time_of_day"]) == {"night"}
