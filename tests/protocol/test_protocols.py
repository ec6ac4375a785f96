import pytest

from mappearance.errors import UserError
from mappearance.protocol.definition import Protocol, list_protocols, resolve_protocol
from mappearance.protocol.split import make_folds
from mappearance.scene.load import load_scene
from tests.protocol.tables import only_split, scene_of, table_of, year

LISTS = {row["image"]: ["train", "train", "val", "test"][n % 4] for n, row in enumerate(year()[1:])}
SCENE = scene_of(year(), own_split=LISTS)


@pytest.mark.parametrize("protocol", list_protocols(), ids=lambda protocol: protocol.name)
def test_every_shipped_protocol_splits_and_has_a_validation_fold(protocol):
    assert protocol.description
    real = make_folds(SCENE, protocol).splits[0]
    carved = make_folds(SCENE, protocol, validation=True).splits[0]
    assert carved.fold == f"{real.fold}-validation"
    assert carved.protocol.fingerprint != protocol.fingerprint
    assert all(split.images(role) for split in (real, carved) for role in ("train", "heldout"))
    assert set(real.images("heldout", "control")) <= set(carved.images("unused"))


@pytest.mark.parametrize(
    ("holdout", "column", "values"),
    [
        ("winter", "season", {"autumn"}),
        ("winter-night", "session", {"autumn_day"}),
        ("future", "season", {"summer"}),
        ("height>=110", "height", {100}),
        ("high", "elevation", {"ground"}),
    ],
)
def test_validation_mirrors_the_holdout(holdout, column, values):
    table = table_of(SCENE, holdout, validation=True)
    assert set(table.query("role == 'heldout'")[column]) == values
    assert not values & set(table.query("role == 'train'")[column])


def test_the_campus_has_every_shipped_protocol_but_a_data_sets_own():
    campus = load_scene(None)
    for protocol in list_protocols():
        if protocol.views != "listed":
            splits = make_folds(campus, protocol).splits
            assert all(split.images("train") and split.images("heldout") for split in splits)


def test_a_data_sets_own_lists():
    def listed(name):
        return sorted(image for image in LISTS if LISTS[image] == name)

    for validation, tested in ((False, "test"), (True, "val")):
        split = only_split(SCENE, "official", validation=validation)
        assert (split.images("train"), split.images("heldout")) == (listed("train"), listed(tested))
    with pytest.raises(UserError, match="no train and test lists"):
        only_split(scene_of(year()), "official")


def test_folds_that_the_scene_lacks_are_skipped_and_listed():
    folds = make_folds(SCENE, resolve_protocol("time_of_day"))
    assert [split.fold for split in folds.splits] == ["day", "night"]
    assert list(folds.skipped) == ["dawn", "dusk"]
    with pytest.raises(UserError, match="needs each image's season"):
        make_folds(scene_of([{"image": "a"}, {"image": "b"}]), resolve_protocol("season"))


def test_fold_names_are_safe_and_distinct_folders():
    names = ["../up", "a/b", "a b", "A-B", "pooled", "雪", "run.json"]
    scene = scene_of([{"image": str(n), "session": name} for n, name in enumerate(names)])
    folds = [split.fold for split in make_folds(scene, resolve_protocol("session")).splits]
    assert len({fold.lower() for fold in folds} - {"pooled"}) == len(names)
    assert all(fold.replace("-", "").isalnum() and fold.isascii() for fold in folds)


def test_a_users_own_protocol(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("version: 2\nfields: timestamp, place\nfolds:\n  2024: winter\n  up: high\n")
    protocol = resolve_protocol(path)
    assert (protocol.name, protocol.version, protocol.fields) == ("mine", 2, ("timestamp", "place"))
    assert [split.fold for split in make_folds(SCENE, protocol).splits] == ["2024", "up"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("holdout: winter\neach: season", "exactly one of"),
        ("hold_out: winter", "the keys are"),
        ("holdout: winter\nfields: [timestmap]", "Did you mean 'timestamp'"),
        ("holdout: winter\nfields: [session]", "cannot carry"),
        ("folds: {a: winter, b: sumer}", "Did you mean 'summer'"),
        ("each: height", "needs labels"),
        ("format: 2\nholdout: winter", "format"),
    ],
)
def test_a_faulty_protocol_is_refused(tmp_path, text, message):
    (tmp_path / "mine.yml").write_text(text)
    with pytest.raises(UserError, match=message):
        make_folds(SCENE, resolve_protocol(tmp_path / "mine.yml"))


def test_the_fingerprint_ignores_the_description_only():
    changes = [{}, {"description": "words"}, {"version": 2}, {"fields": "timestamp"}]
    prints = [Protocol(name="p", holdout="winter", **change).fingerprint for change in changes]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 3
