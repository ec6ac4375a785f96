import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mappearance.conditions.labels import VALUES, elevation_of
from mappearance.errors import UserError
from mappearance.protocol.definition import Protocol
from mappearance.protocol.expression import NotInScene
from mappearance.protocol.poses import Poses, near_twins
from tests.protocol.tables import only_split, scene_of, table_of, year
from tests.scenes import look_at

SCENE = scene_of(year())


def pose(centre, degrees=0.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = -matrix[:3, :3] @ centre
    return matrix


def test_an_appearance_takes_whole_sessions_and_a_view_does_not():
    assert set(table_of(SCENE, "high").query("elevation != 'high'")["role"]) == {"train", "control"}
    rest = table_of(SCENE, "winter-high").query("season == 'winter' and elevation != 'high'")
    assert set(rest["reason"]) == {"its session's appearance is held out"}
    kept = table_of(SCENE, Protocol(name="p", holdout="winter-high", keep_sessions=True))
    assert set(kept.query("role == 'heldout'")["novelty"]) == {"new-combination"}


@pytest.mark.parametrize(("views", "controls"), [(5, 0), (6, 1), (8, 1), (16, 2), (40, 5)])
def test_one_view_in_eight_is_a_control(views, controls):
    table = table_of(scene_of(year(views)), "winter")
    assert (table.query("session == 'summer_day'")["role"] == "control").sum() == controls


def test_seen_tests_the_control_views_of_every_holdout():
    seen = only_split(SCENE, "seen")
    assert set(seen.table.query("role == 'heldout'")["novelty"]) == {"seen"}
    controls = [only_split(SCENE, name).images("control") for name in ("winter", "night", "high")]
    assert all(set(some) < set(seen.images("heldout")) for some in controls)


def test_dl3dv_takes_every_eighth_posed_image_in_code_point_order():
    names = ["B.jpg", "a.jpg", *(f"f{n}.jpg" for n in range(1, 13)), "é.jpg"]
    rows = [{"image": name, "pose": np.eye(4)} for name in names]
    split = only_split(scene_of([*rows, {"image": "A.jpg", "pose": None}]), "dl3dv")
    assert split.images("heldout") == ["B.jpg", "f4.jpg"]
    assert (split.images("unused"), len(split.images("train"))) == (["A.jpg"], 13)


def test_an_unknown_is_unused_only_where_it_might_match():
    rows = [
        row | {"weather": "unknown"} if row["time_of_day"] == "night" else row for row in year()
    ]
    table = table_of(scene_of(rows), "winter-cloudy")
    assert set(table.query("session == 'winter_night'")["role"]) == {"unused"}
    assert set(table.query("session == 'summer_night'")["role"]) == {"train", "control"}


def test_an_aerial_image_of_unknown_height_might_be_high():
    rows = [row | {"elevation": "aerial"} if row["height"] == 60 else row for row in year()]
    assert set(table_of(scene_of(rows), "high").query("height == 60")["role"]) == {"unused"}


def test_a_near_twin_needs_the_same_session_position_and_direction():
    rows = [{"image": f"far{x}", "session": "a", "pose": pose([x, 0, 0])} for x in (-200, 200)]
    rows += [
        {"image": "test", "session": "a", "pose": pose([0, 0, 0]), "device": "drone"},
        {"image": "twin", "session": "a", "pose": pose([0.9, 0, 0], 2.7)},
        {"image": "turned", "session": "a", "pose": pose([0, 0, 0], 3.3)},
        {"image": "moved", "session": "b", "pose": pose([0, 0, 0])},
    ]
    table = table_of(scene_of([{"device": "phone"} | row for row in rows]), "device=drone")
    assert table.query("role == 'unused'")["reason"].to_dict() == {
        "twin": "a near twin of a test view: test"
    }


@given(st.integers(0, 10_000))
def test_near_twins_agree_with_comparing_every_pair(seed):
    rng = np.random.default_rng(seed)
    some = Poses.of([pose(rng.normal(0, 1.2, 3), rng.normal(0, 4)) for _ in range(40)])
    views, tests = (Poses(some.centres[s], some.forwards[s], 100) for s in np.s_[:30, 30:])
    close = np.linalg.norm(views.centres[:, None] - tests.centres, axis=2) <= 1
    close &= views.forwards @ tests.forwards.T >= np.cos(np.radians(3))
    twins = near_twins(views, tests)
    assert np.array_equal(twins >= 0, close.any(axis=1))
    assert close[twins >= 0, twins[twins >= 0]].all()


@pytest.mark.parametrize(
    ("holdout", "tag"),
    [("winter", "new-value"), ("winter-night", "new-combination"), ("sequence=at100", "seen")],
)
def test_novelty(holdout, tag):
    table = table_of(SCENE, holdout)
    assert set(table.query("role == 'heldout'")["novelty"]) == {tag}
    assert set(table.query("role == 'control'")["novelty"]) == {"seen"}


def test_a_second_visit_in_the_same_conditions_is_a_new_session():
    again = [row | {"image": "2" + row["image"], "session": "again"} for row in year()[:16]]
    table = table_of(scene_of(year() + again), "session=again")
    assert set(table.query("role == 'heldout'")["novelty"]) == {"new-session"}


def test_distance_angle_and_days_to_the_nearest_training_view():
    rows = [
        {"image": "a", "pose": pose([0, 0, 0]), "timestamp": "2024-01-01T12:00:00+00:00"},
        {"image": "b", "pose": pose([3, 4, 0], 20), "timestamp": "2024-03-01T12:00:00+00:00"},
        {"image": "c", "pose": pose([9, 0, 0]), "timestamp": "2024-01-03T12:00:00-12:00"},
    ]
    row = table_of(scene_of(rows), "dl3dv").loc["a"]
    assert list(row[["nearest_distance", "nearest_angle", "nearest_days"]]) == [5, 20, 2.5]


def test_confounds_are_named():
    rows = [row for row in year() if (row["season"] == "winter") == (row["height"] > 10)]
    [confound] = only_split(scene_of(rows), "winter").confounds
    assert confound == "Every held-out image has elevation=aerial, against none of training."
    assert not only_split(SCENE, "summer").confounds


def test_unregistered_images_are_said_loudly(capsys):
    rows = [row | {"pose": None} if row["session"] == "winter_night" else row for row in year()]
    with pytest.raises(UserError, match=r"NO IMAGE OF .*night IS REGISTERED: all 16"):
        only_split(scene_of(rows), "winter-night")
    [fault] = only_split(scene_of(rows), "winter").faults
    assert "16 held-out images" in fault
    assert fault in capsys.readouterr().err


def random_rows(seed):
    rng = np.random.default_rng(seed)
    rows = []
    for session in range(rng.integers(3, 9)):
        labels = {axis: str(rng.choice(VALUES[axis][:2])) for axis in ("season", "weather")}
        for view in range(rng.integers(1, 20)):
            height = rng.choice([2, 60, 100])
            row = labels | {"elevation": elevation_of(height), "height": height}
            row["time_of_day"] = "night" if session % 2 or rng.random() < 0.03 else "day"
            row = {axis: value for axis, value in row.items() if rng.random() > 0.04}
            posed = look_at(rng.integers(1, 4, 3) * 30.0) if rng.random() > 0.05 else None
            rows.append(
                row | {"image": f"{session}/{view}", "session": str(session), "pose": posed}
            )
    return rows


TERMS = {
    "spring": ("season", ["spring"]),
    "cloudy": ("weather", ["cloudy"]),
    "night": ("time_of_day", ["night"]),
    "session=1": ("session", ["1"]),
    "aerial": ("elevation", ["low", "high"]),
    "height>=90": ("height", [100]),
}
CLAUSES = st.lists(st.sampled_from(list(TERMS)), min_size=1, max_size=2, unique=True)


@given(st.integers(0, 10_000), st.lists(CLAUSES, min_size=1, max_size=2), st.booleans())
def test_roles_never_overlap_and_nothing_held_out_is_trained_on(seed, clauses, validation):
    rows = random_rows(seed)
    expression = ",".join("&".join(clause) for clause in clauses)
    try:
        table = table_of(scene_of(rows), expression)
        carved = table_of(scene_of(rows), expression, validation=validation)
    except NotInScene:
        return

    def matches(row, clause, if_unknown):
        terms = [TERMS[term] for term in clause]
        return all(row[axis] in values if axis in row else if_unknown for axis, values in terms)

    assert list(table.index) == sorted(row["image"] for row in rows)
    assert ((table["role"] == "unused") == (table["reason"] != "")).all()
    appearances = [c for c in clauses if set(c) - {"aerial", "height>=90"}]
    closed = {row["session"] for row in rows for c in appearances if matches(row, c, False)}
    places = {role: set() for role in ("train", "heldout", "control", "unused")}
    for row in rows:
        role, posed = table.loc[row["image"], "role"], row["pose"] is not None
        assert (role == "heldout") == (posed and any(matches(row, c, False) for c in clauses))
        if role in ("train", "control"):
            assert not any(matches(row, clause, True) for clause in clauses)
            assert row["session"] not in closed
        places[role].add((row["session"], posed and row["pose"].tobytes()))
    assert not places["train"] & (places["heldout"] | places["control"])
    assert table_of(scene_of(rows[::-1]), expression).equals(table)
    if validation:
        assert set(table["role"][carved["role"] != "unused"]) == {"train"}
