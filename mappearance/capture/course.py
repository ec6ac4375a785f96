"""Where GPS and the clock say that the cameras went."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from mappearance.capture.checks import MAX_GPS_ERROR_M
from mappearance.capture.least_squares import Term
from mappearance.capture.pairs import as_array
from mappearance.capture.shots import Shot, clock_of, positions_of, sequences_of
from mappearance.capture.upright import spread_out

FIX_SIGMA_M = 3.0
STEP_SIGMA_M = 1.0
"""A receiver's error changes slowly, so it knows a step better than a place."""
PACE_SIGMA = 0.3
"""The change of velocity from one step to the next, as a share of the speed."""
CLIMB_SIGMA = 0.1
WALKING_M_PER_S = 1.3
TIE_SPAN_M = 5.0


class Course:
    def __init__(self, shots: Sequence[Shot]) -> None:
        self.positions = positions_of(shots)
        self.on_foot = np.array([not shot.aerial for shot in shots])
        self.sequence = np.arange(len(shots))
        self.rank, self.seconds = np.zeros((2, len(shots)))
        sequences = sequences_of(shots).values()
        for members in sequences:
            self.sequence[members], self.rank[members] = members[0], range(len(members))
            self.seconds[members] = clock_of([shots[i] for i in members])
            # A receiver that is slower than the camera repeats its last fix.
            repeated = ~np.diff(self.positions[members, :2], axis=0).any(axis=1)
            self.positions[np.array(members)[1:][repeated], :2] = np.nan
            self.positions[_wild(self.positions[:, :2], members), :2] = np.nan
        self.located = np.isfinite(self.positions[:, 0])
        self.walks = [members for members in sequences if self.on_foot[members].all()]
        self.step_sigmas = np.full(len(shots), STEP_SIGMA_M)
        for members in self.walks:  # a drone sees the whole sky
            self.step_sigmas[members] = max(STEP_SIGMA_M, _jitter(self.positions[members, :2]))
        self.sigmas = self.step_sigmas * FIX_SIGMA_M / STEP_SIGMA_M
        self.steps = as_array(step for members in sequences for step in itertools.pairwise(members))
        self.can_guide = spread_out(self.positions[self.located, :2], axis=0)

    def consecutive(self, pairs: np.ndarray) -> np.ndarray:
        together = np.ptp(self.sequence[pairs], axis=1) == 0
        return together & (np.ptp(self.rank[pairs], axis=1) == 1)

    def offsets(self, pairs: np.ndarray) -> np.ndarray:
        """From the first camera of each pair to the second, on the level if a height is missing."""
        offsets = self.positions[pairs[:, 1]] - self.positions[pairs[:, 0]]
        return np.nan_to_num(offsets) * self.located[pairs].all(axis=1, keepdims=True)

    def spans(self, pairs: np.ndarray) -> np.ndarray:
        """Roughly how many metres apart each pair is."""
        first, second = pairs.T
        walked = WALKING_M_PER_S * np.abs(self.seconds[second] - self.seconds[first])
        guess = np.where(self.sequence[first] == self.sequence[second], walked, TIE_SPAN_M)
        measured = np.linalg.norm(self.offsets(pairs), axis=1)
        return np.where(self.located[pairs].all(axis=1), measured, guess)

    def fixes(self, centres: np.ndarray) -> Iterator[Term]:
        """Holds the cameras to their fixes. `centres` (N × 3) are their columns."""
        known, places = np.isfinite(self.positions), np.nan_to_num(self.positions)
        yield Term(centres, lambda at: known * (at - places) / self.sigmas[:, None])
        both, moves = known[self.steps].all(axis=1), np.diff(places[self.steps], axis=1)[:, 0]
        yield Term(
            centres[self.steps].reshape(-1, 6),
            lambda at: both * (at[:, 3:] - at[:, :3] - moves) / self.step_sigmas[self.steps[:, :1]],
        )

    def gait(self, centres: np.ndarray) -> Iterator[Term]:
        """A steady and level pace on foot carries the scale past frames that share little."""
        runs = [walk[i : i + 3] for walk in self.walks for i in range(len(walk) - 2)]
        triples = np.array(runs, dtype=int).reshape(-1, 3)
        seconds = np.diff(self.seconds[triples], axis=1)[..., None]

        def change(at: np.ndarray) -> np.ndarray:
            before, after = (np.diff(at.reshape(-1, 3, 3), axis=1) / seconds).transpose(1, 0, 2)
            speed = np.sqrt((np.vecdot(before, before) + np.vecdot(after, after)) / 2 + 1e-6)[
                :, None
            ]
            return (after - before) / speed / PACE_SIGMA

        yield Term(centres[triples].reshape(-1, 9), change)
        walked = self.on_foot & np.isnan(self.positions[:, 2])
        steps = self.steps[walked[self.steps].all(axis=1)]
        reach = CLIMB_SIGMA * (self.spans(steps)[:, None] + STEP_SIGMA_M)
        yield Term(centres[steps, 2], lambda heights: np.diff(heights, axis=1) / reach)


def _wild(places: np.ndarray, members: list[int]) -> np.ndarray:
    """The frames whose fixes lie far off the line between their neighbours'."""
    before, here, after = places[members[:-2]], places[members[1:-1]], places[members[2:]]
    detours = np.linalg.norm(here - (before + after) / 2, axis=1)
    limits = np.maximum(np.linalg.norm(after - before, axis=1), MAX_GPS_ERROR_M)
    return np.array(members)[1:-1][detours > limits]


def _jitter(places: np.ndarray) -> float:
    """The noise in a step, from third differences, in which a smooth path all but vanishes."""
    kinks = np.abs(np.diff(places, 3, axis=0))
    return 0.7 * float(np.nanmedian(kinks)) if np.isfinite(kinks).any() else 0
