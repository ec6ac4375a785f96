import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

import mappearance
from mappearance.bundle import read_bundle
from mappearance.cli.app import app
from mappearance.errors import UserError
from mappearance.protocol.definition import Protocol
from mappearance.protocol.freeze import freeze, read_frozen
from mappearance.protocol.queries import make_queries
from mappearance.runs.record import folder_name
from mappearance.scene import images
from mappearance.scene.load import load_scene
from mappearance.scene.prepare import Sizing, camera_of
from tests.protocol.tables import only_split
from tests.scenes import write_scene

SIZING = Sizing(480)


def frozen(scene, holdout, out):
    scene = load_scene(scene) if isinstance(scene, Path) else scene
    return freeze(scene, only_split(scene, holdout), SIZING, out)


def files(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*")}


def names_tested(split):
    return list(split.table.query("query != ''")["image"])


def write_noise(path, seed=0):
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (36, 48, 3), np.uint8)).save(path)


@settings(max_examples=8)
@given(
    st.integers(0, 10_000),
    st.sampled_from(
        ["night", "winter-day", "high", "night,low", "summer&height>50", "seen", "dl3dv"]
    ),
)
def test_other_test_pixels_leave_the_bundle_byte_identical(seed, holdout):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        site = write_scene(root / "site", sessions=3, views=6 + seed % 3, seed=seed)
        before = frozen(site, holdout, root / "before")
        for name in names_tested(before):
            write_noise(site / "images" / name, seed)
        after = frozen(site, holdout, root / "after")
        assert files(before.bundle_path) == files(after.bundle_path)
        assert len(read_bundle(after.bundle_path).points()[0])
        changed = {k for k, v in after.fingerprints.items() if v != before.fingerprints[k]}
        assert changed == {"truth"}


def test_renaming_test_views_changes_no_byte_of_the_bundle(site, tmp_path):
    before = frozen(site, "high", tmp_path / "before")
    for number, name in enumerate(reversed(names_tested(before))):
        (site / "images" / name).rename(site / "images" / f"{number}.png")
        for path in (site / "metadata.csv", site / "sparse/0/images.txt"):
            path.write_text(path.read_text().replace(name, f"{number}.png"))
    after = frozen(site, "high", tmp_path / "after")
    assert files(before.bundle_path) == files(after.bundle_path)


def test_the_bundle_is_opaque_and_its_own_copy(site, tmp_path):
    split = frozen(site, "night", tmp_path / "out")
    bundle, text = read_bundle(split.bundle_path), (split.bundle_path / "bundle.json").read_text()
    assert not [
        word for word in ("site", "winter_", "summer_", "heldout", "control") if word in text
    ]
    assert {view.session for view in bundle.train} == {"s0", "s1"}
    assert [query.id for query in bundle.queries] == sorted(split.truth())
    assert all(view.image_path.stat().st_nlink == 1 for view in bundle.train)
    assert len(list(split.folder.rglob("*.png"))) == len(bundle.train) == 14


@pytest.mark.parametrize(
    ("fields", "keys"),
    [
        ({"fields": "timestamp"}, "timestamp"),
        ({"fields": "weather, exposure"}, "weather exposure"),
        ({"fields": []}, ""),
        (
            {},
            "timestamp latitude longitude height sun_azimuth sun_elevation "
            "season weather time_of_day elevation device",
        ),
    ],
)
def test_a_query_carries_only_the_protocols_fields(site, tmp_path, fields, keys):
    scene = load_scene(site)
    scene = replace(scene, conditions=scene.conditions.assign(exposure=0.5))
    split = frozen(scene, Protocol(name="p", holdout="night", **fields), tmp_path / "out")
    bundle = read_bundle(split.bundle_path)
    assert {tuple(query.metadata) for query in bundle.queries} == {tuple(keys.split())}
    assert all(view.metadata["exposure"] == 0.5 for view in bundle.train)


def test_exact_twins_get_distinct_ids(site):
    camera = camera_of(load_scene(site).photos["summer_day/000.png"], SIZING)
    assert len({query.id for query in make_queries([camera] * 3, [{}] * 3)}) == 3


def test_a_georeferenced_scene_gives_the_same_bundle(site, tmp_path):
    scene, shift = load_scene(site), np.eye(4)
    shift[:3, 3] = 2850430, -4651865, -3292932
    photos = {
        name: replace(photo, world_to_camera=photo.world_to_camera @ shift)
        for name, photo in scene.photos.items()
    }
    near = frozen(scene, "night", tmp_path / "near")
    far = frozen(replace(scene, photos=photos), "night", tmp_path / "far")
    assert np.allclose(near.origin - far.origin, shift[:3, 3], rtol=0, atol=1e-4)
    assert near.table["role"].equals(far.table["role"])
    a, b = (read_bundle(split.bundle_path) for split in (near, far))
    assert np.allclose(a.points()[0], b.points()[0], atol=1e-4)
    assert np.allclose(np.mean([view.camera.centre for view in b.train], axis=0), 0, atol=1e-4)


def test_the_same_split_is_reused_and_completed_and_another_refused(site, tmp_path):
    out = tmp_path / "out"
    mappearance.split("night", data=site, out=out, bundle=False)
    with pytest.raises(UserError, match="--no-bundle"):
        read_frozen(out)
    table = (out / "split.csv").read_bytes()
    frozen(site, "night", out)
    whole = files(out)
    assert whole[Path("split.csv")] == table
    shutil.rmtree(out / "bundle")
    (out / "split.csv").unlink()
    for bundle in (True, True, False):
        mappearance.split("night", data=site, out=out, bundle=bundle)
    for holdout, options in (("summer", {}), ("night", {"downscale": 2})):
        with pytest.raises(UserError, match="differs in its"):
            mappearance.split(holdout, data=site, out=out, **options)
    write_noise(site / "images/summer_day/000.png")
    with pytest.raises(UserError, match="training photographs"):
        frozen(site, "night", out)
    assert files(out) == whole


def test_changes_after_freezing_are_refused(site, tmp_path):
    split = frozen(site, "night", tmp_path / "out")
    write_noise(split.bundle_path / "images/000000.png")
    with pytest.raises(UserError, match="bundle has changed"):
        frozen(site, "night", split.folder)
    write_noise(site / "images/winter_night/003.png")
    with pytest.raises(UserError, match=r"has changed.*winter_night/003\.png"):
        read_frozen(split.folder).truth()
    table = split.folder / "split.csv"
    table.write_text(table.read_text().replace("heldout", "unused", 1))
    with pytest.raises(UserError, match=r"split\.csv has changed"):
        read_frozen(split.folder)
    (split.folder / "split.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="format version 2"):
        read_frozen(split.folder)


def test_a_moved_scene_is_found_by_splitting_again(site, tmp_path):
    out = frozen(site, "night", tmp_path / "out").folder
    moved = site.rename(tmp_path / "moved")
    with pytest.raises(UserError, match="If the scene has moved"):
        read_frozen(out).truth()
    assert len(frozen(moved, "night", out).truth()) == 10


def test_nothing_of_the_users_is_written_over(site, tmp_path):
    (tmp_path / "mine" / "bundle").mkdir(parents=True)
    for out, message in ((tmp_path / "mine", "of its own"), (site / "out", "in the scene")):
        with pytest.raises(UserError, match=message):
            frozen(site, "night", out)


def test_each_photograph_is_decoded_once_and_only_for_a_bundle(site, tmp_path, monkeypatch):
    decoded, decode = [], images.decode
    monkeypatch.setenv("MAPPEAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(images, "decode", lambda path: decoded.append(path) or decode(path))
    mappearance.split("session", data=site, out=tmp_path / "out", bundle=False)
    assert not decoded
    splits = mappearance.split("session", data=site, out=tmp_path / "out")
    assert sum(path.is_relative_to(site) for path in decoded) == 24
    assert splits.table.groupby("fold").size().tolist() == [24] * 3


def test_dl3dv_benchmark_is_at_factor_four_for_each_scene(tmp_path):
    for name in ("one", "two"):
        write_scene(tmp_path / "data" / name, sessions=1, size=(96, 72))
    options = {"data": tmp_path / "data", "out": tmp_path / "out"}
    with pytest.raises(UserError, match="defined at factor 4"):
        mappearance.split("dl3dv-benchmark", downscale=2, **options)
    mappearance.split("dl3dv-benchmark", **options)
    [truth] = read_frozen(tmp_path / "out" / "two").truth().values()
    assert truth.pixels().shape == (18, 24, 3)


@pytest.mark.parametrize(
    ("holdout", "phrases"),
    [
        ("winter-night", ["new-value", "[/red]", "nearest: days", "carries: camera, timestamp"]),
        ("season", ["Skipped spring", "Confound in winter"]),
    ],
)
def test_the_command_shows_what_it_did(site, tmp_path, holdout, phrases):
    table = site / "metadata.csv"
    table.write_text(table.read_text().replace("cloudy", "[/red]"))
    options = ["--holdout", holdout, "--data", site, "--out", tmp_path / "out", "--no-bundle"]
    result = CliRunner().invoke(app, ["split", *map(str, options)], catch_exceptions=False)
    assert [phrase for phrase in phrases if phrase not in result.stdout] == []


def test_a_folder_of_scenes_is_split_as_eval_splits_it(tmp_path):
    for name in ("old town", "spoilt"):
        write_scene(tmp_path / "data" / name, sessions=1)
    spoilt = tmp_path / "data/spoilt/images/summer_day"
    shutil.copyfile(spoilt / "000.png", spoilt / "001.png")
    splits = mappearance.split("dl3dv", data=tmp_path / "data", out=tmp_path / "out")
    assert [fold.folder.name for fold in splits.folds] == [folder_name("old town")]
    assert "also stands in training" in splits.skipped["spoilt"]


def test_a_tilde_is_the_home_folder(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    mappearance.split("night", data=site, out="~/split", bundle=False)
    mappearance.inspect(site, out="~/table.csv")
    assert {path.name for path in (tmp_path / "home").iterdir()} == {"split", "table.csv"}
