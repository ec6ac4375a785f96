"""Per-image scores, averaged at three levels: a fold, a scene's folds pooled, and all scenes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mappearance.scoring.intervals import over_scenes, over_views
from mappearance.scoring.metrics import METRICS

POOLED = "pooled"
ALL_SCENES = "all scenes"
INCOMPLETE = "incomplete"

TASK = ["scene", "protocol", "fold"]
METHOD = ["baseline", "variant"]


def long_scores(per_image: pd.DataFrame) -> pd.DataFrame:
    """A row per score, and again under `POOLED` where its protocol has several folds.

    The index is the row's position in `per_image`. `source` numbers the folds as they were run,
    and `trial` the pairs of such a fold and an image.
    """
    names = [*TASK, *METHOD, "role", "session"]
    rows = per_image.reset_index(drop=True)
    rows = rows.assign(**{name: rows[name].fillna("").astype(str) for name in names})
    rows["view"] = _capture_order(rows)
    rows["source"] = rows.groupby(TASK).ngroup()
    rows["trial"] = rows.groupby(["source", "view"]).ngroup()
    several = rows.groupby("protocol")["fold"].transform("nunique") > 1
    rows = pd.concat([rows, rows[several].assign(fold=POOLED)])
    metrics = [name for name in METRICS if name in rows]
    ids = [*names, "seed", "view", "source", "trial"]
    scores = rows[[*ids, *metrics]].melt(ids, metrics, "metric", "score", ignore_index=False)
    scores = scores.astype({"score": float}).dropna(subset="score")
    return scores.astype(dict.fromkeys([*names, "metric"], "category"))


def pooled_estimates(scores: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Estimates by scene and `keys`, and for `ALL_SCENES` where a protocol ran on several."""
    estimates = over_views(scores, ["scene", *keys])
    overall = over_scenes(_on_several_scenes(estimates), keys).assign(scene=ALL_SCENES)
    return pd.concat([estimates, overall], ignore_index=True).astype(
        dict.fromkeys(["scene", *keys], str)
    )


def method_estimates(
    scores: pd.DataFrame, jobs: pd.DataFrame | None, cell: Sequence[str] = ()
) -> pd.DataFrame:
    """Each method's estimates, with `seeds`, `seed_sd`, and whether it is `complete`.

    A method gets no mean where it lacks a view that another has, or a fold that `jobs` planned
    for it: the mean would be of a different task.
    """
    shared = ["protocol", "fold", "role", *cell]
    keys = ["scene", *shared, "metric", *METHOD]
    by_seed = _with_totals(
        scores.groupby([*keys, "seed"], observed=True)["score"].agg(["size", "mean"])
    )
    most = by_seed.groupby(keys)["size"].transform("max")
    seeds = by_seed[by_seed["size"] == most].groupby(keys)["mean"].agg(seeds="size", seed_sd="std")
    estimates = pooled_estimates(scores, keys[1:]).join(seeds, on=keys)

    def count(column: str, by: list[str]) -> pd.Series:
        counts = _with_totals(scores.groupby(by, observed=True)[column].agg(size="nunique"))
        return estimates.join(counts.set_index(by)["size"], on=by)["size"]

    has_every_view = count("trial", keys) == count("trial", ["scene", *shared, "metric"])
    has_every_fold = count("source", keys) == count("source", ["scene", *shared])
    estimates["complete"] = has_every_view & has_every_fold
    if jobs is not None:
        estimates["complete"] &= ~estimates.set_index([*TASK, *METHOD]).index.isin(_unscored(jobs))
    return without_incomplete(estimates)


def without_incomplete(estimates: pd.DataFrame) -> pd.DataFrame:
    estimates = estimates.copy()
    estimates.loc[~estimates["complete"], ["mean", "seed_sd"]] = np.nan
    estimates.loc[~estimates["complete"], "covers"] = INCOMPLETE
    return estimates


def _unscored(jobs: pd.DataFrame) -> list[tuple[str, ...]]:
    """The tasks and methods, at every level, that take in a fold with no scored seed."""
    scored = (jobs["status"] == "scored").groupby([jobs[name] for name in TASK + METHOD]).any()
    return [
        (scenes, protocol, folds, *method)
        for scene, protocol, fold, *method in scored.index[~scored]
        for scenes in (scene, ALL_SCENES)
        for folds in (fold, POOLED)
    ]


def _on_several_scenes(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.groupby("protocol", observed=True)["scene"].transform("nunique") > 1]


def _with_totals(by_scene: pd.DataFrame) -> pd.DataFrame:
    """Add rows for `ALL_SCENES`, in which a `size` is summed and a `mean` averaged."""
    keys = [name for name in by_scene.index.names if name != "scene"]
    totals = {name: "sum" if name == "size" else "mean" for name in by_scene}
    table = by_scene.reset_index()
    overall = _on_several_scenes(table).groupby(keys, observed=True).agg(totals).reset_index()
    table = pd.concat([table, overall.assign(scene=ALL_SCENES)], ignore_index=True)
    return table.astype({name: str for name in by_scene.index.names if name != "seed"})


def _capture_order(rows: pd.DataFrame) -> np.ndarray:
    """Number the images so that neighbours in a sequence are neighbours here; 9 comes before 10."""
    images = rows.drop_duplicates(["scene", "protocol", "image"])
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(i)) for i in images["image"]]
    order = [name for name in ("scene", "session", "sequence", "timestamp") if name in rows]
    images = images.assign(padded=padded).sort_values([*order, "padded", "image"])
    index = pd.MultiIndex.from_frame(images[["scene", "protocol", "image"]])
    return index.get_indexer(pd.MultiIndex.from_frame(rows[["scene", "protocol", "image"]]))
