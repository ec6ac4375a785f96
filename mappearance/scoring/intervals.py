"""Means with 95% intervals that respect how frames depend on one another.

An estimate is a row with `n`, `mean`, `covers`, the mean's `variance`, and `doubt`: that variance
squared over its degrees of freedom. Independent sources of error add in both (Satterthwaite).
Resampling is by jackknife with Student's t, which keeps its coverage with few clusters, where a
percentile bootstrap does not, and needs no random numbers.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

ENOUGH = 5  # with fewer sessions or scenes than this, an interval cannot speak for new ones
MAX_CORRELATION = 0.9

NEW_SESSIONS, THESE_SESSIONS = "sessions like these", "these sessions only"
NEW_SCENES, THESE_SCENES = "scenes like these", "these scenes only"
ONE_VIEW = "one view, no interval"


def over_views(scores: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """An estimate of `score` for each value of `keys`. Rows of the same `view` are averaged first.

    `view` numbers a scene's images session by session, in the order of capture.
    """
    views = scores.groupby([*keys, "view", "session"], observed=True)["score"].mean()
    codes = np.array(views.index.codes)
    starts_group = np.diff(codes[: len(keys)], prepend=-1).any(axis=0)
    starts_session = starts_group | (np.diff(codes[-1], prepend=-1) != 0)
    group, session = np.cumsum(starts_group) - 1, np.cumsum(starts_session) - 1
    score = views.to_numpy(float)

    n = np.bincount(group)
    mean = np.bincount(group, score) / n
    many = np.bincount(group, starts_session) >= ENOUGH
    # A lone view has no spread of its own, so its group is then taken as one long session.
    has_lone_view = np.bincount(group, np.bincount(session)[session] == 1) > 0
    stretch = np.cumsum(np.where(has_lone_view[group], starts_group, starts_session)) - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        variance, doubt = np.where(
            many,
            _leave_out_sessions(score - mean[group], group, session),
            _leave_out_runs(score, group, stretch),
        )
    covers = np.select([many, n > 1], [NEW_SESSIONS, THESE_SESSIONS], ONE_VIEW)
    labels = views.index[starts_group].to_frame(index=False)[list(keys)]
    return labels.assign(n=n, mean=mean, variance=variance, doubt=doubt, covers=covers)


def over_scenes(estimates: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """The mean of the scenes' means: each scene counts once, however many views it has."""
    groups = estimates.groupby(list(keys), observed=True)
    scenes = groups.size()
    many = scenes >= ENOUGH
    between = groups["mean"].var() / scenes
    within = (groups["variance"].sum() / scenes**2).where(groups["variance"].count() == scenes)
    columns = {
        "n": groups["n"].sum(),
        "mean": groups["mean"].mean(),
        "variance": between.where(many, within),
        "doubt": (between**2 / (scenes - 1)).where(many, groups["doubt"].sum() / scenes**4),
        "covers": np.select([many, within.notna()], [NEW_SCENES, THESE_SCENES], ONE_VIEW),
    }
    return pd.DataFrame(columns).reset_index()


def with_seed_noise(estimates: pd.DataFrame, spread: pd.Series, seeds: pd.Series) -> pd.DataFrame:
    """Add the error of a mean over `seeds` trainings, whose standard deviation is `spread`."""
    variance = spread**2 / seeds
    return estimates.assign(
        variance=estimates["variance"] + variance.fillna(0),
        doubt=estimates["doubt"] + (variance**2 / (seeds - 1)).fillna(0),
    )


def with_bounds(estimates: pd.DataFrame) -> pd.DataFrame:
    variance = estimates["variance"]
    freedom = (variance**2 / estimates["doubt"]).where(estimates["doubt"] > 0, 1.0)
    margin = stdtrit(freedom, 0.975) * np.sqrt(variance)
    return estimates.assign(low=estimates["mean"] - margin, high=estimates["mean"] + margin)


def _owner(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """For each part, the whole that it lies in. Both number the same sorted rows."""
    return whole[np.diff(part, prepend=-1) != 0]


def _leave_out_sessions(residual: np.ndarray, group: np.ndarray, session: np.ndarray) -> np.ndarray:
    owner = _owner(session, group)
    sessions = np.bincount(owner)
    shift = np.bincount(session, residual) / (np.bincount(group)[owner] - np.bincount(session))
    variance = np.bincount(owner, shift**2) * (sessions - 1) / sessions
    return np.array([variance, variance**2 / (sessions - 1)])


def _leave_out_runs(score: np.ndarray, group: np.ndarray, session: np.ndarray) -> np.ndarray:
    """Cut each session into a few long runs of frames, and see how its runs differ."""
    owner = _owner(session, group)
    length = np.bincount(session)
    runs = np.clip(length // 4, 2, 3 + length // 50)
    position = np.arange(len(score)) - (np.cumsum(length) - length)[session]
    run = (np.cumsum(runs) - runs)[session] + position * runs[session] // length[session]
    residual = score - (np.bincount(session, score) / length)[session]
    squares = np.bincount(session, np.bincount(run, residual)[run] * residual)

    # Neighbouring runs still resemble each other, which hides variance. Restore what an AR(1)
    # series with these frames' correlation would hide; without correlation it is runs/(runs-1).
    correlation = _correlation(residual, position, group, session)[owner]
    whole = _variance_of_sum(length, correlation)
    seen = runs * _variance_of_sum(length / runs, correlation) - whole / runs
    part = np.where(length > 1, squares * whole / seen, np.nan)
    variance = np.bincount(owner, part) / np.bincount(group) ** 2
    freedom = np.bincount(group) ** 2 / np.bincount(owner, length**2 / (runs - 1))
    return np.array([variance, variance**2 / freedom])


def _correlation(
    residual: np.ndarray, position: np.ndarray, group: np.ndarray, session: np.ndarray
) -> np.ndarray:
    """Between a frame and the next, for each group.

    A short series hides its correlation, so the bias and one standard error are added.
    """
    products = np.where(position > 0, residual * np.roll(residual, 1), 0)
    measured = np.nan_to_num(np.bincount(group, products) / np.bincount(group, residual**2))
    length = np.bincount(group) / np.bincount(_owner(session, group))
    return np.clip(measured + (1 + 4 * measured) / length + length**-0.5, 0, MAX_CORRELATION)


def _variance_of_sum(frames: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Of so many consecutive frames of an AR(1) series with unit variance."""
    edges = 2 * correlation * (1 - correlation**frames) / (1 - correlation)
    return (frames * (1 + correlation) - edges) / (1 - correlation)
