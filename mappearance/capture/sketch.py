"""Rough poses on the map, from linear problems that need no starting guess.

A link gives the direction of travel in the camera's axes, and GPS gives it on the map. So frames
are oriented one by one, and a false link cannot turn all that follows it.
"""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from mappearance.capture.course import STEP_SIGMA_M, Course
from mappearance.capture.least_squares import Term, cauchy, improved
from mappearance.capture.links import Link
from mappearance.capture.pairs import Pair, as_array
from mappearance.capture.upright import Poses
from mappearance.geometry import nearest_rotation

TURN_SIGMA, HEADING_SIGMA, UPRIGHT_SIGMA = 0.1, 0.15, 2.0
"""In radians. Being upright only settles the roll about a straight street."""
TOLERANCES = np.geomspace(0.6, 0.15, 8)
"""The error in a link's rotation past which it is let go, in each round."""
MAX_TURN_ERROR = 0.7
DOUBTED_WEIGHT, TIE_WEIGHT = 0.04, 0.2
NEIGHBOURS, OPPOSED_COSINE = 3, 0.5
PLENTY = 100
"""More inliers than this make a link no surer."""
_DAMPING = 1e-6


def sketch(
    course: Course, links: Mapping[Pair, Link], agreed: set[Pair]
) -> tuple[Poses, dict[Pair, Link]]:
    """The poses, and the links that may be true. Those not `agreed` start out doubted."""
    rotations, errors = _rotations(course, links, agreed)
    pairs, fitting = as_array(links), errors < MAX_TURN_ERROR
    directions = np.array([link.direction @ rotations[a] for (a, _), link in links.items()])
    centres = _centres(course, pairs[fitting], directions[fitting])
    # A link between consecutive frames is seldom false, even where its own pose is wrong.
    likely = fitting | course.consecutive(pairs)
    likely &= ~_turned_about(course, rotations)[pairs].any(axis=1)
    return Poses(centres, rotations), dict(itertools.compress(links.items(), likely))


def _rotations(
    course: Course, by_pair: Mapping[Pair, Link], agreed: set[Pair]
) -> tuple[np.ndarray, np.ndarray]:
    """All nine entries of each rotation are free, and the nearest rotation is taken afterwards."""
    pairs, links = as_array(by_pair), by_pair.values()
    entries = np.arange(9 * len(course.located)).reshape(-1, 9)
    turns = np.array([link.rotation for link in links])
    ahead = np.array([link.direction for link in links])
    seen = np.stack([ahead, np.einsum("nij,nj->ni", turns, ahead)], axis=1)
    offsets, spans = course.offsets(pairs), course.spans(pairs)
    noise = 2 * course.step_sigmas[pairs].max(axis=1)
    heading_sigma = np.hypot(HEADING_SIGMA * spans, noise)[:, None]
    measured = np.linalg.norm(offsets, axis=1)[:, None, None]

    def turn_errors(both: np.ndarray) -> np.ndarray:
        first, second = both.reshape(-1, 2, 3, 3).transpose(1, 0, 2, 3)
        return (turns @ first - second).reshape(-1, 9) / TURN_SIGMA

    def heading_errors(both: np.ndarray) -> np.ndarray:
        expected = np.einsum("nkij,nj->nki", both.reshape(-1, 2, 3, 3), offsets)
        return (expected - measured * seen).reshape(-1, 6) / heading_sigma

    upright = Term(entries[course.on_foot, 2::3], lambda up: (up - (0, -1, 0)) / UPRIGHT_SIGMA, 1)
    columns = entries[pairs].reshape(-1, 18)
    strength = np.minimum([link.inliers for link in links], PLENTY) / PLENTY
    trust = strength * np.where([pair in agreed for pair in by_pair], 1, DOUBTED_WEIGHT)
    # Two walks can pass one spot facing look-alikes, so a walk's own steps orient it at first.
    tied, stepped = np.ptp(course.sequence[pairs], axis=1) > 0, course.consecutive(pairs)
    own_first = np.where(stepped, 1, trust * np.where(tied, TIE_WEIGHT, DOUBTED_WEIGHT))
    walked = (course.located & course.on_foot)[pairs].all(axis=1)
    strength[walked & stepped] = 1
    trust = np.where(walked, own_first, trust)
    heading_weights = turn_weights = (trust * _shortness(pairs, spans))[:, None]
    for tolerance in TOLERANCES:
        terms = (
            Term(columns, turn_errors, turn_weights),
            Term(columns, heading_errors, heading_weights),
            upright,
        )
        free = improved(np.zeros(entries.size), terms, _DAMPING)
        rotations = nearest_rotation(free.reshape(-1, 3, 3))
        now = rotations.ravel()[columns]
        errors = np.linalg.norm(turn_errors(now), axis=1) * TURN_SIGMA / np.sqrt(2)
        turn_weights = (strength / (1 + (errors / tolerance) ** 2) ** 2)[:, None]
        heading_weights = turn_weights * cauchy(heading_errors(now) / 3)
    return rotations, errors


def _turned_about(course: Course, rotations: np.ndarray) -> np.ndarray:
    """Frames on foot that face away from most of their neighbours in time.

    Behind a tree a frame may have only false links, and those agree with each other.
    """
    votes, sights = np.zeros(len(rotations)), rotations[:, 2]
    for members in course.walks:
        for gap in range(1, NEIGHBOURS + 1):
            earlier, later = members[:-gap], members[gap:]
            opposed = np.sign(-np.vecdot(sights[earlier], sights[later]) - OPPOSED_COSINE)
            votes[earlier] += opposed
            votes[later] += opposed
    return votes > 0


def _shortness(pairs: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Near 0 for a link far longer than is usual for its frames, as one to a look-alike is."""
    usual = pd.Series(spans.repeat(2)).groupby(pairs.ravel()).transform("median").to_numpy()
    return 1 / (1 + (spans / (usual.reshape(-1, 2).min(axis=1) + 1e-3)) ** 2) ** 2


def _centres(course: Course, pairs: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The images say which way each link points, and the course says about how long it is."""
    columns, spans = np.arange(course.positions.size).reshape(-1, 3), course.spans(pairs)[:, None]

    def errors(ends: np.ndarray) -> np.ndarray:
        offsets = ends[:, 3:] - ends[:, :3]
        along = np.vecdot(offsets, directions)[:, None]
        across = (offsets - along * directions) / (HEADING_SIGMA * spans + 0.3)
        return np.hstack([across, (along - spans) / (spans / 2 + STEP_SIGMA_M)])

    terms = [Term(columns[pairs].reshape(-1, 6), errors), *course.fixes(columns)]
    evenly = [term._replace(weights=1) for term in terms]
    centres = improved(np.zeros(columns.size), evenly, _DAMPING)
    for _ in TOLERANCES:
        centres = improved(centres, terms, _DAMPING)
    return centres.reshape(-1, 3)
