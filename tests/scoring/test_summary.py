import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mappearance.scoring.compare import compare, drops
from mappearance.scoring.summary import summarise

AXES = ["season", "time_of_day"]


def rows(psnr, baseline="a", **columns):
    table = {
        "scene": "site",
        "protocol": "p",
        "fold": "f",
        "baseline": baseline,
        "variant": "",
        "seed": 0,
        "image": [f"{i}.jpg" for i in range(len(psnr))],
        "role": "heldout",
        "novelty": "seen",
        "session": "s",
        "season": "winter",
        "time_of_day": "night",
        "psnr": np.array(psnr, float),
    }
    return pd.DataFrame(table | columns)


def overall(*tables, jobs=None):
    summary = summarise(pd.concat(tables), AXES, jobs)
    return summary[summary["axis"] == "all"].set_index(["scene", "fold", "baseline", "metric"])


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(5, 40), st.sampled_from("abcdef")), min_size=1, max_size=30))
def test_every_cell_has_its_plain_mean_whatever_the_order_of_rows(views):
    psnr, labels = zip(*views, strict=True)
    table = rows(psnr, season=labels, session=labels[::-1])
    summary = summarise(table, AXES)
    pd.testing.assert_frame_equal(summary, summarise(table[::-1], AXES))
    cells = summary[summary["axis"] == "season"].set_index("value")
    expected = table.groupby("season")["psnr"]
    assert cells["mean"].to_dict() == pytest.approx(expected.mean().to_dict())
    assert cells["n"].to_dict() == expected.size().to_dict()
    assert (summary["low"].isna() == (summary["n"] == 1)).all()
    assert not (summary["low"] > summary["mean"]).any()
    assert set(summary["axis"]) == {"all", *AXES, "novelty", "season&time_of_day"}


def test_seeds_widen_the_interval_and_do_not_add_views():
    one = overall(rows([20, 21, 20, 21] * 6)).iloc[0]
    three = overall(*(rows(np.array([19, 20, 19, 20] * 6) + s, seed=s) for s in range(3))).iloc[0]
    assert (three["n"], three["mean"], three["seeds"], three["seed_sd"]) == (24, 20.5, 3, 1)
    assert three["high"] > one["high"] + 1


def test_folds_pool_by_view_and_scenes_count_equally():
    summary = overall(
        rows([10] * 6, fold="x"),
        rows([30] * 2, fold="y", image=["y0", "y1"]),
        rows([25] * 2, fold="x", scene="other"),
    )
    assert summary.loc["site", "pooled", "a", "psnr"][["n", "mean"]].tolist() == [8, 15]
    assert summary.loc["all scenes", "pooled", "a", "psnr"][["n", "mean"]].tolist() == [10, 20]


def test_a_view_tested_in_several_folds_counts_once():
    summary = overall(rows([10, 12], fold="x"), rows([20, 22], fold="y"))
    assert summary.loc["site", "pooled", "a", "psnr"][["n", "mean"]].tolist() == [2, 16]


def test_a_method_that_lacks_a_scene_has_no_overall_mean_and_no_verdict():
    tables = [rows([20, 21, 22], "a", scene=scene) for scene in "xyz"]
    tables += [rows([30, 31, 32], "b", scene=scene) for scene in "xy"]
    summary = overall(*tables)
    assert summary.loc["all scenes", "f", "a", "psnr"]["mean"] == 21
    assert summary.loc["x", "f", "b", "psnr"]["mean"] == 31
    lacking = summary.loc["all scenes", "f", "b", "psnr"]
    assert lacking["covers"] == "incomplete" and lacking[["mean", "low", "high"]].isna().all()
    verdicts = compare(pd.concat(tables)).set_index(["scene", "baseline"])["verdict"]
    assert (verdicts["x", "b"], verdicts["all scenes", "b"]) == ("better", "undecided")


def test_a_failed_job_makes_even_a_lone_method_incomplete():
    jobs = pd.concat(rows([0], scene=scene) for scene in "xyz")
    jobs["status"] = ["scored", "scored", "failed"]
    summary = overall(rows([20, 21], scene="x"), rows([20, 21], scene="y"), jobs=jobs)
    assert summary["complete"].droplevel([1, 2, 3]).to_dict() == {
        "all scenes": False,
        "x": True,
        "y": True,
    }


def test_a_metric_scored_on_some_scenes_has_no_overall_mean():
    summary = overall(rows([20, 21], scene="x", ssim=0.5), rows([20, 21], scene="y"))
    assert summary.loc["all scenes", "f", "a"]["complete"].to_dict() == {
        "psnr": True,
        "ssim": False,
    }


def test_an_undefined_score_leaves_n():
    summary = overall(rows([20, 21, 22], ssim=[0.4, np.nan, 0.6])).loc["site", "f", "a", "ssim"]
    assert summary[["n", "mean", "complete"]].tolist() == [2, 0.5, True]


def test_pairing_sees_a_small_gain_beneath_a_wide_spread():
    rng = np.random.default_rng(0)
    hard = rng.normal(20, 5, 40)
    tables = [
        rows(hard + rng.normal(0.3, 0.05, 40), "a", lpips_vgg=0.2),
        rows(hard, "b", lpips_vgg=0.3),
        rows(hard, "b again", lpips_vgg=0.3),
    ]
    verdicts = compare(pd.concat(tables)).groupby(["baseline", "against"])["verdict"].agg(set)
    assert verdicts["a", "b"] == {"better"} and verdicts["b", "a"] == {"worse"}
    assert verdicts["b", "b again"] == {"undecided"}


def test_the_drop_is_heldout_less_control():
    table = pd.concat([rows([20, 22]), rows([25, 27], role="control", image=["c", "d"])])
    (drop,) = drops(summarise(table, AXES)).itertuples()
    assert drop.low < drop.mean == -5 < drop.high


def test_no_scores_give_empty_tables():
    for table in (rows([]), rows([np.nan, np.nan])):
        assert summarise(table, AXES).empty and compare(table).empty
