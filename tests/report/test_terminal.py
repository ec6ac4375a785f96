import io

import pytest
from rich.console import Console

from mappearance.report.terminal import print_results
from tests.report.invented import METHODS, invented_fold, invented_results


def printed(*folds, width=80, **skipped):
    console = Console(file=io.StringIO(), width=width)
    print_results(invented_results(*folds, **skipped), console)
    return console.file.getvalue()


def prose(text):
    return " ".join(text.split())


def test_the_table_says_who_wins_and_on_what_terms():
    fold = invented_fold(faults=["No night image is registered."])
    text = prose(printed(fold))
    mean = fold.per_image.query("baseline == 'splat-metadata' and role == 'heldout'")["psnr"].mean()
    assert f"splat-metadata sandboxed 32 {mean:.2f} ±" in text
    for words in (
        "PSNR: splat-metadata wins",
        "LPIPS-VGG: splat-metadata wins",
        "campus (synthetic)",
        "these sessions only",
        "Query fields: camera, timestamp",
        "Gain over copy-nearest",
        "solved jointly",
        "No night image is registered.",
    ):
        assert words in text


def test_one_method_under_two_names_gets_no_winner():
    text = printed(invented_fold(methods={"ours": 20.0, "ours-again": 20.0, "copy-nearest": 9.0}))
    assert "wins" not in text and text.count("No winner") == 3


@pytest.mark.parametrize("width", [60, 80, 100])
def test_many_long_names_never_cut_a_number(width):
    methods = METHODS | {f"a-method-with-quite-a-long-name-{i}": 15.0 + i for i in range(5)}
    results = invented_results(invented_fold(methods=methods))
    text = printed(*results.folds, width=width)
    assert max(map(len, text.splitlines())) <= width and "…" not in text
    for row in results.summary.query(
        "metric == 'psnr' and axis in ['all', 'weather']"
    ).itertuples():
        assert f"{row.mean:.2f} ±{row.high - row.mean:.2f}" in text


def test_failures_and_skips_are_listed_and_the_method_is_incomplete():
    folds = [invented_fold("a"), invented_fold("b", failed=["splat-metadata"])]
    text = prose(printed(*folds, dawn="no such image"))
    assert "splat-metadata sandboxed 32 incomplete" in text and "PSNR: splat-none wins" in text
    assert "Out of memory." in text and "Skipped dawn: no such image" in text


def test_a_run_in_which_everything_failed_says_so():
    assert printed(invented_fold(failed=list(METHODS))).count("Failed") == 3


def test_labels_stay_text():
    text = printed(invented_fold("\x1b[2Jsite", weathers={"clear": "[/bold]:sun:"}))
    assert "[/bold]:sun:" in text and "\x1b" not in text


def test_a_lone_fold_of_several_is_not_passed_off_as_the_protocol():
    settings = {"protocol": {"each": ["season", "time_of_day"]}}
    text = printed(invented_fold(protocol="combinations", settings=settings))
    assert "combinations, winter-night, on campus" in prose(text)
