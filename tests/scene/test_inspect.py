import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import mappearance
from mappearance.cli.app import app
from mappearance.errors import UserError
from mappearance.protocol.definition import list_protocols, resolve_protocol
from mappearance.protocol.split import make_folds
from mappearance.scene.load import load_scene
from mappearance.scene.texture import texture_frequency
from tests.scene.helpers import BALTIMORE, noise, posed, save
from tests.scenes import write_scene


def test_the_table_names_its_sources_and_reads_back_as_metadata(tmp_path):
    root, out = tmp_path / "scene", tmp_path / "table.csv"
    save(root / "images/a.jpg", taken="2024:06:21 07:00:00", gps=BALTIMORE)
    table = "image,timestamp,timezone,height,lighting\n"
    table += "=b.jpg,2024-01-05,,60,=1+1\nc [1].jpg,2024-01-05 22:00,-05:00,,NA\n"
    before = load_scene(posed(root, ["=b.jpg", "a.jpg", "c [1].jpg"], table))
    rows = mappearance.inspect(root, out=out).table.set_index("image")
    assert list(rows["timestamp"][:2]) == ["2024-01-05", "2024-06-21T07:00:00-04:00"]
    assert list(rows["timestamp_source"]) == ["table", "exif", "table"]
    assert list(rows["latitude_source"]) == ["site", "exif", "site"]
    assert list(rows["elevation_source"]) == ["derived", "", ""]
    assert ",'=1+1," in out.read_text()

    shutil.copy(out, root / "metadata.csv")
    after = load_scene(root)
    assert (after.axes, after.faults) == (before.axes, before.faults)
    pd.testing.assert_frame_equal(after.conditions, before.conditions)


def test_the_scene_is_never_written_to(tmp_path):
    posed(tmp_path, ["a.jpg"], "image,notes\na.jpg,mine\n")
    with pytest.raises(UserError, match="copy it in"):
        mappearance.inspect(tmp_path, out=tmp_path / "metadata.csv")
    assert "mine" in (tmp_path / "metadata.csv").read_text()


def test_every_fault_is_listed_at_once(tmp_path):
    root, out = tmp_path / "scene", tmp_path / "table.csv"
    save(root / "images/square.jpg", noise((64, 64)))
    save(root / "images/lost.jpg")
    save(root / "masks/masked.png", noise((64, 64)))
    table = "image,season,lighting\ncut.jpg,wintr,[bold]x\nnone.jpg,,\n"
    posed(root, ["square.jpg", "cut.jpg", "empty.png", "masked.jpg"], table)
    (root / "images/cut.jpg").write_bytes((root / "images/cut.jpg").read_bytes()[:1200])
    (root / "images/empty.png").write_bytes(b"")
    (root / "sparse/0/points3D.txt").write_text("1 0.5 0.")

    result = CliRunner().invoke(app, ["inspect", "--data", str(root), "--out", str(out)])
    assert isinstance(result.exception, UserError)
    for name in ("square.jpg", "cut.jpg", "empty.png", "masked.png", "wintr", "points3D.txt"):
        assert name in str(result.exception)
    for words in ("lost.jpg", "none.jpg", "[bold]x"):
        assert words in result.output
    assert not out.exists()


def test_decoding_finds_damage_inside_a_file(tmp_path):
    path = posed(tmp_path, ["a.png"]) / "images/a.png"
    path.write_bytes(path.read_bytes()[:100] + bytes(500) + path.read_bytes()[600:])
    assert "a.png" in mappearance.inspect(tmp_path, decode=True).errors[0]


def test_coverage_and_holdouts_agree_with_the_splits(tmp_path):
    write_scene(tmp_path, sessions=4)
    save(tmp_path / "images/lost.png")
    with (tmp_path / "metadata.csv").open("a") as table:
        table.write("lost.png,2024-04-18T10:00:00,,,2,,,,fog\n")
    [found] = mappearance.inspect(tmp_path).scenes
    counts = found.coverage.set_index(["axis", "value"])
    assert list(counts.loc["season", "winter"]) == [16, 0, 2]
    assert list(counts.loc["season", "spring"]) == [1, 1, 1]
    assert found.holdouts["season"] == ["summer", "winter"]
    for protocol in list_protocols():
        if protocol.name in found.holdouts:
            splits = make_folds(found.scene, protocol).splits
            assert len(splits) == max(1, len(found.holdouts[protocol.name]))
        else:
            with pytest.raises(UserError):
                make_folds(found.scene, protocol)
    for expression in (*found.holdouts["combinations"], *found.holdouts["by device"]):
        assert make_folds(found.scene, resolve_protocol(expression)).splits


def test_a_folder_without_poses_can_be_inspected(tmp_path):
    save(tmp_path / "a.jpg", taken="2024:06:21 07:00:00", gps=BALTIMORE)
    result = CliRunner().invoke(app, ["inspect", "--data", str(tmp_path)])
    assert result.exit_code == 0
    assert all(words in result.output for words in ("summer", "0 registered", "mappear register"))


def test_texture_frequency_of_a_chequerboard(tmp_path):
    # Each 2×2 block has a diagonal detail of 1, so the norm is the root of their number.
    board = save(tmp_path / "board.png", (np.indices((400, 400)).sum(0) % 2 * 255).astype(np.uint8))
    flat = save(tmp_path / "flat.png", np.full((40, 40), 99, np.uint8))
    assert texture_frequency([board]) == pytest.approx(200 / 400**2, rel=0.02)
    assert texture_frequency([board, flat]) == pytest.approx(100 / 400**2, rel=0.02)


def test_a_folder_of_scenes_gets_labels_that_read_back(tmp_path):
    save(tmp_path / "smooth/images/a.png", np.full((48, 64), 99, np.uint8))
    for name in ("smooth", "rough", "broken"):
        posed(tmp_path / name, ["a.png"])
    (tmp_path / "broken/sparse/0/cameras.txt").unlink()
    inspection = mappearance.inspect(tmp_path, out=tmp_path / "scene_labels.csv")
    assert "cameras.txt" in inspection.errors[0]
    assert load_scene(tmp_path / "smooth").labels == {"frequency": "low"}
    assert load_scene(tmp_path / "rough").labels == {"frequency": "high"}
