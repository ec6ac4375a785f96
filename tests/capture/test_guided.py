"""The steps that GPS guides, on links whose truth is known."""

import numpy as np
import pycolmap
import pytest
from scipy.spatial.transform import Rotation

from mappearance.capture.course import Course
from mappearance.capture.epipolar import refine
from mappearance.capture.fitting import robust_similarity
from mappearance.capture.least_squares import Term, improved
from mappearance.capture.links import link_of
from mappearance.capture.pairs import neighbour_pairs
from mappearance.capture.sketch import sketch
from tests.capture.helpers import FOCAL, SIZE, ring, shot
from tests.scenes import look_at

COUNT = 24
GUESS = pycolmap.Camera.create_from_model_name(1, "SIMPLE_RADIAL", 1.15 * FOCAL, *SIZE)


def link_between(rng, first, second):
    """What two cameras at these poses would match in a cloud at the origin."""
    points = rng.uniform(-7, 7, (60, 3))
    views = [points @ pose[:3, :3].T + pose[:3, 3] for pose in (first, second)]
    pixels = [FOCAL * view[:, :2] / view[:, 2:] + np.divide(SIZE, 2) for view in views]
    return link_of([GUESS, GUESS], [xy + rng.normal(0, 0.2, xy.shape) for xy in pixels])


def two_walks(rng, located=(True, True)):
    centres = np.vstack([ring(COUNT), ring(COUNT, 26, 5, phase=0.5)])
    fixes = centres + rng.normal(0, (1, 1, 0), centres.shape)
    shots = [
        shot(f"{i:02}", "ab"[i // COUNT], i, fix if located[i // COUNT] else None)
        for i, fix in enumerate(fixes)
    ]
    poses = np.array([look_at(centre, rng.normal(0, 2, 3)) for centre in centres])
    ties = {(i, COUNT + (i - back) % COUNT) for i in range(COUNT) for back in (0, 1)}
    pairs = sorted(neighbour_pairs(shots, 4) | ties)
    return shots, centres, poses, {(a, b): link_between(rng, *poses[[a, b]]) for a, b in pairs}


def solved(shots, links):
    course = Course(shots)
    poses, left = sketch(course, links, set(links))
    return refine(poses, course, np.zeros(len(shots), int), left)


def worst_errors(found, centres, poses):
    move = robust_similarity(found.centres, centres)[0]
    turns = poses[:, :3, :3] @ move.rotation.matrix() @ found.rotations.transpose(0, 2, 1)
    metres = np.linalg.norm(move * found.centres - centres, axis=1)
    return metres.max(), np.degrees(Rotation.from_matrix(turns).magnitude()).max()


@pytest.mark.parametrize("seed", range(3))
def test_links_to_the_look_alike_side_are_let_go_and_the_lens_is_found(seed):
    rng = np.random.default_rng(seed)
    shots, centres, poses, true = two_walks(rng)
    false = {
        (i, COUNT + (i + COUNT // 2) % COUNT): link_between(rng, *poses[[i, COUNT + i]])
        for i in range(COUNT)
    }
    refined = solved(shots, true | false)
    assert {pair for pair, share in refined.shares.items() if share > 0.5} == set(true)
    metres, degrees = worst_errors(refined.poses, centres, poses)
    assert metres < 0.6 and degrees < 1
    assert refined.zooms[0] * GUESS.focal_length == pytest.approx(FOCAL, rel=0.04)


def test_a_walk_without_fixes_is_carried_by_its_ties():
    shots, centres, poses, links = two_walks(np.random.default_rng(0), located=(True, False))
    metres, degrees = worst_errors(solved(shots, links).poses, centres, poses)
    assert metres < 0.6 and degrees < 1


def test_a_frame_with_only_false_links_is_left_out():
    rng = np.random.default_rng(0)
    shots, _, poses, links = two_walks(rng)
    true = {pair: link for pair, link in links.items() if 5 not in pair}
    false = {(5, other): link_between(rng, *poses[[17, other]]) for other in (40, 41)}
    assert set(sketch(Course(shots), true | false, set(true | false))[1]) == set(true)


def test_a_repeated_fix_and_a_wild_one_count_as_none():
    fixes = ring(40)[:12]
    fixes[3:5], fixes[8] = fixes[2], (90, 0, 1.7)
    course = Course([shot(f"{i:02}", "walk", i, fix) for i, fix in enumerate(fixes)])
    assert list(np.flatnonzero(~course.located)) == [3, 4, 8]


@pytest.mark.parametrize("metres", [0, 4])
def test_the_noise_of_a_receiver_is_read_off_its_track(metres):
    fixes = ring(200, 100) + np.random.default_rng(0).normal(0, metres, (200, 3)) * (1, 1, 0)
    course = Course([shot(f"{i:03}", "walk", i, fix) for i, fix in enumerate(fixes)])
    assert max(metres, 1) <= course.step_sigmas[0] <= max(2.5 * metres, 1)


@pytest.mark.parametrize("seed", range(3))
def test_one_step_solves_a_linear_problem(seed):
    rng = np.random.default_rng(seed)
    columns = np.array([rng.choice(6, 3, replace=False) for _ in range(20)])
    slopes, targets = rng.normal(size=(20, 3)), rng.normal(size=(20, 1))
    term = Term(columns, lambda at: (at * slopes).sum(axis=1, keepdims=True) - targets, 1)
    dense = np.zeros((20, 6))
    np.put_along_axis(dense, columns, slopes, axis=1)
    expected = np.linalg.lstsq(dense, targets[:, 0])[0]
    assert improved(rng.normal(size=6), [term], 0) == pytest.approx(expected, abs=1e-6)
