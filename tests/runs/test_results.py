import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mappearance import UserError
from mappearance.runs.record import Job, job_folder
from mappearance.runs.results import read_results

# Written by version 0.1.0. Never make it again: add a folder beside it for each new format.
FORMAT_1 = Path(__file__).parent / "format-1"
FOLD = "tiny/winter-night"


def edited(tmp_path, change, file="run.json"):
    copy = shutil.copytree(FORMAT_1, tmp_path / "copy")
    content = json.loads((copy / FOLD / file).read_text())
    change(content)
    (copy / FOLD / file).write_text(json.dumps(content))
    return copy


def test_a_run_of_format_1_opens_without_its_scene():
    results = read_results(FORMAT_1)
    assert list(results.per_image["psnr"]) == pytest.approx([10.67, 8.28], abs=0.01)
    overall = results.summary.query("axis == 'all' and metric == 'psnr'")
    assert overall["mean"].item() == pytest.approx(results.per_image["psnr"].mean())
    [fold] = results.folds
    job = fold.job("copy-nearest", "", 0)
    assert fold.render(job, results.per_image["query"][0]).shape == (12, 16, 3)


def test_a_job_that_two_runs_hold_counts_once(tmp_path):
    copy = edited(tmp_path, lambda record: record.update(added_later=True))
    assert read_results(FORMAT_1, copy).per_image.equals(read_results(FORMAT_1).per_image)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["fingerprints"].update(split="other"), "the roles"),
        (lambda record: record["fingerprints"].update(truth="other"), "ground truth"),
        (lambda record: record["metrics"].update(psnr="other"), "the metric psnr"),
        (lambda record: record["fields"].append("exposure"), "fields"),
        (lambda record: record["jobs"][0].update(seed=1, settings={"steps": 2}), "steps"),
        (lambda record: record.update(format=99), "Upgrade mappear"),
        (lambda record: record["jobs"][0].update(folder="../../x"), "inside the run folder"),
    ],
)
def test_what_differs_never_shares_a_table(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        read_results(FORMAT_1, edited(tmp_path, change))


@pytest.mark.parametrize("file", ["run.json", "split.json", "scores/copy-nearest/seed0.json"])
def test_a_truncated_file_is_named(tmp_path, file):
    path = shutil.copytree(FORMAT_1, tmp_path / "copy") / FOLD / file
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(UserError, match=file):
        len(read_results(tmp_path / "copy").per_image)


names = st.text(st.sampled_from("ab+=./\\: é"), min_size=1, max_size=70)


@given(st.lists(st.tuples(names, st.just("") | names), min_size=2, unique=True))
def test_each_method_has_a_folder_of_its_own_inside_the_run(methods):
    jobs = [Job(baseline=b, variant=v, seed=0, folder=job_folder(b, v, 0)) for b, v in methods]
    assert len({job.folder for job in jobs}) == len(methods)
    assert all(len(Path(job.folder).parts) == 2 for job in jobs)


def test_a_job_scored_twice_keeps_its_longer_list_of_metrics(tmp_path):
    copy = edited(tmp_path, lambda record: record["metrics"].update(ssim="a fingerprint"))
    path = copy / FOLD / "scores/copy-nearest/seed0.json"
    path.write_text(path.read_text().replace('"psnr"', '"ssim": 0.5, "psnr"'))
    for folders in ((FORMAT_1, copy), (copy, FORMAT_1)):
        assert list(read_results(*folders).per_image["ssim"]) == [0.5, 0.5]
