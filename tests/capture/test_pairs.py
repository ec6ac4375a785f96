import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mappearance.capture.agreement import agreeing
from mappearance.capture.links import Link
from mappearance.capture.pairs import neighbour_pairs, tie_pairs
from tests.capture.helpers import ring, shot
from tests.scenes import look_at

HALF_TURN = np.diag([-1.0, -1, 1])


def walk(name, centres, located=True):
    return [
        shot(f"{name}{i:03}", name, i, centre if located else None)
        for i, centre in enumerate(centres)
    ]


def half_turn_blind(centres):
    """Descriptors that cannot tell a view from the one opposite."""
    angle = 2 * np.arctan2(centres[:, 1], centres[:, 0])
    return np.column_stack([np.cos(angle), np.sin(angle)])


@given(st.lists(st.integers(0, 10_000), min_size=2, max_size=40, unique=True))
def test_a_frame_is_matched_with_its_ten_nearest_in_time(times):
    shots = [shot(str(i), "walk", time + time**0.5 / 7) for i, time in enumerate(times)]
    seconds, pairs = np.array([s.seconds for s in shots]), neighbour_pairs(shots, 10)
    wanted = {
        (min(i, j), max(i, j))
        for i in range(len(shots))
        for j in np.argsort(np.abs(seconds - seconds[i]))[1:11]
    }
    order = np.argsort(seconds)
    assert pairs == wanted | {(min(p), max(p)) for p in itertools.pairwise(order)}


def test_gps_keeps_ties_on_the_same_side_and_a_walk_is_not_tied_to_itself():
    centres = np.vstack([ring(30), ring(30, phase=0.5)])
    shots = walk("a", centres[:30]) + walk("b", centres[30:])
    pairs = tie_pairs(shots, half_turn_blind(centres), 4)
    assert {index for pair in pairs for index in pair} == set(range(60))
    assert all(a < 30 <= b and np.linalg.norm(centres[a] - centres[b]) < 15 for a, b in pairs)


def test_ground_and_air_are_tied_through_the_ascent():
    ascent = np.array([(30, 0, height) for height in np.geomspace(2, 100, 12)])
    centres = np.vstack([ring(20), ascent, ring(20, 60, 100)])
    shots = walk("walk", centres[:20]) + walk("ascent", ascent) + walk("orbit", centres[32:])
    pairs = tie_pairs(shots, half_turn_blind(centres), 4)
    joined = {(shots[a].sequence, shots[b].sequence) for a, b in pairs}
    assert {("walk", "ascent"), ("ascent", "orbit")} <= joined
    assert ("walk", "orbit") not in joined


def links_of(centres, pairs, turn=None, inliers=100):
    rotations = [look_at(centre)[:3, :3] for centre in centres]
    turn = np.eye(3) if turn is None else turn
    return {
        (a, b): Link(rotations[b] @ turn @ rotations[a].T, None, inliers, None) for a, b in pairs
    }


@given(st.integers(10, 90))
def test_ties_to_the_look_alike_side_are_outvoted(false_inliers):
    centres = np.vstack([ring(24)] * 3)
    shots = [s for name in "abc" for s in walk(name, ring(24), located=False)]
    true = links_of(centres, neighbour_pairs(shots, 6))
    true |= links_of(centres, [(i, i + 24) for i in range(48)])
    false = [(i, (i + 12) % 24 + offset) for i in range(24) for offset in (24, 48)]
    outcome = agreeing(shots, true | links_of(centres, false, HALF_TURN, false_inliers))
    assert outcome.kept == set(true)
    assert bool(outcome.contested) == (false_inliers > 50)


def test_a_tie_that_no_neighbour_repeats_is_dropped_unless_the_photograph_is_loose():
    centres = np.vstack([ring(24), ring(24), ring(1)])
    shots = [*walk("a", ring(24)), *walk("b", ring(24)), shot("loose")]
    near = neighbour_pairs(shots, 4)
    outcome = agreeing(shots, links_of(centres, [*near, (3, 27), (0, 48)]))
    assert outcome.kept == near | {(0, 48)}
