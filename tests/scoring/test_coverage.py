"""Simulations with correlated frames, in which the truth is known. A trial is a protocol."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from mappearance.scoring.compare import compare
from mappearance.scoring.summary import summarise

TRIALS = 600


def simulate(rng, sessions, frames, correlation, effect=1.0):
    """Trials × sessions × frames of AR(1) noise about each session's own level, and the levels."""
    shocks = rng.normal(size=(TRIALS, sessions, frames))
    shocks[..., 1:] *= np.sqrt(1 - correlation**2)
    levels = effect * rng.normal(size=(TRIALS, sessions, 1))
    return levels + lfilter([1], [1, -correlation], shocks), levels


def per_image(scores, **columns):
    trial, session, frame = np.indices(scores.shape).reshape(3, -1)
    table = {
        "scene": "scene",
        "protocol": [f"{number:04}" for number in trial],
        "fold": "fold",
        "baseline": "a",
        "variant": "",
        "seed": 0,
        "role": "heldout",
        "session": session,
        "image": [f"{s}/frame_{f}.jpg" for s, f in zip(session, frame, strict=True)],
        "psnr": scores.ravel(),
    }
    return pd.DataFrame(table | columns)


def coverage(summary, truth):
    return ((summary["low"] <= truth) & (truth <= summary["high"])).mean()


@pytest.mark.parametrize("correlation", [0, 0.5, 0.85])
@pytest.mark.parametrize(("sessions", "frames"), [(1, 8), (1, 24), (1, 60), (2, 24), (10, 8)])
def test_intervals_cover_the_truth(sessions, frames, correlation):
    scores, levels = simulate(np.random.default_rng(0), sessions, frames, correlation)
    summary = summarise(per_image(scores).sample(frac=1, random_state=0), [])
    few = sessions < 5
    assert set(summary["covers"]) == {"these sessions only" if few else "sessions like these"}
    assert 0.9 <= coverage(summary, levels.mean(axis=(1, 2)) if few else 0) <= 0.99


@pytest.mark.parametrize("sessions", [1, 2, 10])
def test_intervals_cover_with_every_eighth_frame(sessions):
    scores, levels = simulate(np.random.default_rng(1), sessions, 24, 0.9)
    summary = summarise(per_image(scores[..., 4::8], role="control"), [])
    assert 0.9 <= coverage(summary, levels.mean(axis=(1, 2)) if sessions < 5 else 0) <= 0.99


@pytest.mark.parametrize("scenes", [2, 6])
def test_intervals_cover_over_scenes(scenes):
    scores, levels = simulate(np.random.default_rng(2), scenes, 12, 0.5)
    table = per_image(scores)
    summary = summarise(table.assign(scene=table["session"]), [])
    summary = summary[summary["scene"] == "all scenes"].reset_index()
    assert 0.9 <= coverage(summary, levels.mean(axis=(1, 2)) if scenes < 5 else 0) <= 0.99


@pytest.mark.parametrize(("sessions", "seeds"), [(1, 1), (2, 1), (10, 1), (1, 3)])
def test_chance_rarely_picks_a_winner(sessions, seeds):
    """One method under two names, whose renders differ only by noise and by seed."""
    rng = np.random.default_rng(3)
    shape = (sessions, 4 if sessions * seeds > 2 else 16, 0.7)
    hardness = 3 * simulate(rng, *shape)[0]
    runs = [
        per_image(
            hardness + simulate(rng, *shape, effect=2 * (sessions * seeds > 2))[0],
            baseline=name,
            seed=seed,
        )
        for name in "ab"
        for seed in range(seeds)
    ]
    assert (compare(pd.concat(runs))["verdict"] != "undecided").mean() <= 0.08
