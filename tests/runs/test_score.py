import shutil

import numpy as np
import plyfile
import pytest
from PIL import Image

from mappearance import UserError, evaluate, score, split, train
from mappearance.protocol.freeze import read_frozen
from mappearance.runs.results import read_results
from tests.runs.helpers import snapshot


def write_renders(folder, split_folder, error=0):
    """The photographs themselves, each value off by `error`."""
    folder.mkdir(parents=True)
    for query, photo in read_frozen(split_folder).truth().items():
        pixels = photo.pixels().astype(int)
        pixels += np.where(pixels < 128, error, -error)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{query}.png")
    return sorted(folder.iterdir())


def test_renders_join_a_run_as_declared(run, tmp_path, scored):
    files = write_renders(tmp_path / "theirs", run, error=10)
    Image.open(files[0]).convert("RGBA").save(files[0])
    files[1].rename(files[1].with_suffix(".PNG"))
    (tmp_path / "theirs/log.txt").touch()
    for _ in range(2):
        results = score(tmp_path / "theirs", split=run, out=run, seed=3, pretraining="ImageNet")
    theirs = results.per_image.query("baseline == 'theirs' and seed == 3")
    assert list(theirs["psnr"]) == pytest.approx([20 * np.log10(25.5)] * 11, abs=1e-3)
    job = results.folds[0].job("theirs", "", 3)
    assert (job.isolation, job.pretraining) == ("declared", ["ImageNet"]) and len(scored) == 11

    write_renders(tmp_path / "better", run, error=5)
    before = snapshot(run)
    with pytest.raises(UserError, match="already holds other renders"):
        score(tmp_path / "better", split=run, out=run, name="theirs", seed=3)
    with pytest.raises(UserError, match="made elsewhere"):
        score(tmp_path / "better", split=run, out=run, name="copy-nearest", seed=1)
    assert snapshot(run) == before


def test_every_fault_is_named_in_one_refusal(run, scene, tmp_path):
    missing, small, cut, clear, link, *_ = write_renders(tmp_path / "theirs", run)
    missing.rename(missing.with_name("stray.png"))
    Image.new("RGB", (16, 12)).save(small)
    cut.write_bytes(cut.read_bytes()[:100])
    Image.new("RGBA", (32, 24)).save(clear)
    link.unlink()
    link.symlink_to(scene / "images/winter_night/000.png")
    with pytest.raises(UserError) as refusal:
        score(tmp_path / "theirs", split=run, out=tmp_path / "new")
    named = [path.name for path in (missing, small, cut, clear, link)]
    assert all(text in str(refusal.value) for text in [*named, "stray.png", "16×12, not 32×24"])
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["../../escape", "bundle", "=Ours [v2]"])
def test_a_name_stays_text_and_inside_the_folder(run, tmp_path, name):
    write_renders(tmp_path / "theirs", run)
    out = tmp_path / "deep/er/new"
    results = score(tmp_path / "theirs", split=run, out=out, name=name, metrics="psnr")
    assert set(results.per_image["baseline"]) == {name}
    assert len(list(out.glob("*/seed0/renders/*.png"))) == 11 and not (out / "bundle").exists()


def test_a_trained_folder_keeps_its_isolation_only_while_it_matches(finished, scene, tmp_path):
    split("winter-night", data=scene, out=tmp_path / "split")
    [result] = train(tmp_path / "split", baseline="copy-nearest", out=tmp_path / "job").values()

    def isolation(name):
        options = {"split": tmp_path / "split", "metrics": "psnr"}
        return score(tmp_path / "job", out=tmp_path / name, **options).jobs["isolation"].item()

    assert isolation("intact") == result.isolation != "declared"
    assert read_results(tmp_path / "intact").per_image.equals(finished.per_image)

    record = tmp_path / "job/method.json"
    intact = record.read_text()
    record.write_text(intact.replace(result.bundle, "0" * 64))
    assert isolation("other-bundle") == "declared"
    record.write_text(intact)
    Image.new("RGB", (32, 24)).save(next((tmp_path / "job/renders").iterdir()))
    assert isolation("retouched") == "declared"


def test_changed_truth_and_another_split_are_refused(run, scene, tmp_path):
    copy = shutil.copytree(scene, tmp_path / "copy/tiny")
    split("winter-night", data=copy, out=tmp_path / "small", downscale=2)
    write_renders(tmp_path / "theirs", tmp_path / "small")
    with pytest.raises(UserError, match="cannot share a table"):
        score(tmp_path / "theirs", split=tmp_path / "small", out=run)
    Image.new("RGB", (32, 24)).save(copy / "images/winter_night/002.png")
    with pytest.raises(UserError, match=r"ground truth has changed.*winter_night/002\.png"):
        score(tmp_path / "theirs", split=tmp_path / "small", out=tmp_path / "new")


def test_folds_are_scored_one_by_one_into_one_run(scene, tmp_path):
    split("season", data=scene, out=tmp_path / "split")
    out = tmp_path / "run"
    for fold in ("summer", "winter"):
        write_renders(tmp_path / fold, tmp_path / "split" / fold)
        options = {"split": tmp_path / "split" / fold, "metrics": "psnr"}
        score(tmp_path / fold, out=out, name="ours", **options)
    score(tmp_path / "winter", out=out / "winter", name="late", **options)
    assert "late" in (out / "per_image.csv").read_text()
    results = evaluate("season", data=scene, baseline="copy-nearest", metrics="psnr", out=out)
    assert results.jobs["fold"].value_counts().to_dict() == {"winter": 3, "summer": 2}


def test_a_ply_is_rendered_by_us(run, tmp_path, compiled_kernels):
    grey_fog = {"opacity": 20, "rot_0": 1} | {f"scale_{axis}": 2.5 for axis in range(3)}
    zero = ["x", "y", "z", *(f"f_dc_{n}" for n in range(3)), *(f"rot_{n}" for n in (1, 2, 3))]
    values = grey_fog | dict.fromkeys(zero, 0)
    vertex = np.array([tuple(values.values())], [(name, "<f4") for name in values])
    plyfile.PlyData([plyfile.PlyElement.describe(vertex, "vertex")]).write(tmp_path / "fog.ply")
    [fold] = score(tmp_path / "fog.ply", split=run, out=run, background="1,1,1").folds
    job = fold.job("fog", "", 0)
    pixels = np.array([fold.render(job, query) for query in fold.frozen.truth()])
    assert job.isolation == "declared" and 127 <= pixels.min() < 140 and pixels.max() == 255
