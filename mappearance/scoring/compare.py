"""Paired differences between methods, and the drop from control to held-out views."""

import numpy as np
import pandas as pd

from mappearance.scoring.intervals import (
    ONE_VIEW,
    THESE_SCENES,
    THESE_SESSIONS,
    with_bounds,
    with_seed_noise,
)
from mappearance.scoring.metrics import METRICS
from mappearance.scoring.pooling import (
    INCOMPLETE,
    METHOD,
    TASK,
    long_scores,
    method_estimates,
    pooled_estimates,
    without_incomplete,
)
from mappearance.scoring.summary import OVERALL

RIVAL = ["against", "against_variant"]
COLUMNS = [
    *TASK,
    *METHOD,
    *RIVAL,
    *("role", "metric", "n", "mean", "low", "high", "covers", "seed_sd", "verdict"),
]
BETTER, WORSE, UNDECIDED = "better", "worse", "undecided"


def compare(per_image: pd.DataFrame, jobs: pd.DataFrame | None = None) -> pd.DataFrame:
    """Each method less each other, view by view. The verdict needs an interval clear of zero."""
    if per_image.empty:
        return pd.DataFrame(columns=COLUMNS)
    scores = long_scores(per_image)
    shared = [*TASK, "role", "metric"]
    view = [*shared, "view", "session"]
    as_rival = dict(zip(METHOD, RIVAL, strict=True))

    views = scores.groupby([*view, *METHOD], observed=True)["score"].mean().reset_index()
    pairs = views.merge(views.rename(columns=as_rival), on=view, suffixes=("", "_rival"))
    pairs = pairs[(pairs[METHOD].to_numpy() != pairs[RIVAL].to_numpy()).any(axis=1)]
    if pairs.empty:
        return pd.DataFrame(columns=COLUMNS)
    pairs = pairs.assign(score=pairs["score"] - pairs["score_rival"])

    methods = method_estimates(scores, jobs)[[*shared, *METHOD, "seeds", "seed_sd", "complete"]]
    rows = pooled_estimates(pairs, [*shared[1:], *METHOD, *RIVAL])
    rows = rows.merge(methods, on=[*shared, *METHOD]).merge(
        methods.rename(columns=as_rival), on=[*shared, *RIVAL], suffixes=("", "_rival")
    )
    rows = with_seed_noise(rows, rows["seed_sd"], rows["seeds"])
    rows = with_seed_noise(rows, rows["seed_sd_rival"], rows["seeds_rival"])
    rows["seed_sd"] = np.sqrt((rows[["seed_sd", "seed_sd_rival"]] ** 2).sum(axis=1, min_count=1))
    rows["complete"] &= rows["complete_rival"]
    rows = with_bounds(without_incomplete(rows))

    gain = rows["mean"] * rows["metric"].map({name: m.sign for name, m in METRICS.items()})
    clear = (rows["low"] > 0) | (rows["high"] < 0)
    rows["verdict"] = np.select([clear & (gain > 0), clear], [BETTER, WORSE], UNDECIDED)
    return rows.sort_values([*TASK, *METHOD, *RIVAL, "role"], ignore_index=True)[COLUMNS]


def drops(summary: pd.DataFrame) -> pd.DataFrame:
    """Held-out less control. The views differ, so the two margins add in quadrature."""
    keys = [*TASK, *METHOD, "metric"]
    overall = summary[summary["axis"] == OVERALL]
    heldout, control = (overall[overall["role"] == role] for role in ("heldout", "control"))
    rows = heldout.merge(control, on=keys, suffixes=("", "_control"))
    change = rows["mean"] - rows["mean_control"]
    margin = np.hypot(rows["high"] - rows["mean"], rows["high_control"] - rows["mean_control"])
    limited = rows["covers_control"].isin([THESE_SESSIONS, THESE_SCENES, ONE_VIEW, INCOMPLETE])
    covers = rows["covers"].mask(limited, rows["covers_control"])
    return rows[keys].assign(mean=change, low=change - margin, high=change + margin, covers=covers)
