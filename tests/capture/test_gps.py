import itertools
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from scipy.spatial.distance import pdist

from mappearance.capture.adjust import without
from mappearance.capture.gps import Fixes
from mappearance.capture.upright import Poses
from tests.capture.helpers import FOCAL, SIZE, place_of, ring, shot
from tests.scenes import look_at

TRUTH = np.vstack([ring(12, 30, 2), ring(12, 40, 25)])
SHOTS = [shot(f"{i}", "walk", i, centre) for i, centre in enumerate(TRUTH)]
STRETCH = range(4)


def model_of(shift=(0, 0, 0), scale=1.0):
    """Cameras round a cloud. The stretch has points of its own, and may drift with them."""
    rng, model = np.random.default_rng(0), pycolmap.Reconstruction()
    model.add_camera_with_trivial_rig(
        pycolmap.Camera.create_from_model_name(1, "SIMPLE_PINHOLE", FOCAL, *SIZE)
    )
    for members in (STRETCH, range(len(STRETCH), len(TRUTH))):
        points = rng.uniform(-6, 6, (40, 3))
        drift = (lambda x: scale * x + shift) if members is STRETCH else np.asarray
        for index in members:
            pose = look_at(TRUTH[index], (0, 0, 0))
            local = points @ pose[:3, :3].T + pose[:3, 3]
            xy = FOCAL * local[:, :2] / local[:, 2:] + np.divide(SIZE, 2)
            pose[:3, 3] = -pose[:3, :3] @ drift(TRUTH[index])
            image = pycolmap.Image(f"{index}", xy, camera_id=1, image_id=index + 1)
            model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(pose[:3]))
        for number, point in enumerate(drift(points)):
            track = pycolmap.Track([pycolmap.TrackElement(i + 1, number) for i in members])
            model.add_point3D(point, track)
    return model


def fixes_of(shots=SHOTS):
    return Fixes(shots, range(1, len(shots) + 1))


def centres_of(model):
    return Poses.of(model, [shot.name for shot in SHOTS]).centres


def folds_of(model, fixes):
    return fixes.folds(model, fixes.settle(model, 1), set(itertools.combinations(range(24), 2)))


@pytest.mark.parametrize("heights", [True, False])
def test_a_stretch_that_drifted_returns_to_its_fixes(heights):
    shots = SHOTS if heights else [replace(shot, height=np.nan) for shot in SHOTS]
    drifted = model_of(shift=(90, 20, 0), scale=3)
    assert fixes_of(shots).agreeing(drifted) == len(SHOTS) - len(STRETCH)
    assert fixes_of(shots).errors(fixes_of(shots).settle(drifted, 1)).max() < 1.5


@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_fix_neither_moves_nor_loses_a_camera_that_the_images_hold(seed):
    rng, shots = np.random.default_rng(seed), list(SHOTS)
    wrong = rng.integers(len(STRETCH), len(SHOTS))
    shots[wrong] = replace(shots[wrong], place=place_of(TRUTH[wrong] + rng.uniform(10, 60, 3)))
    centres = centres_of(fixes_of(shots).settle(model_of(), 1))
    assert pdist(centres[len(STRETCH) :]) == pytest.approx(pdist(TRUTH[len(STRETCH) :]), rel=0.01)


def test_only_pairs_across_a_fold_are_blamed():
    assert not folds_of(model_of(), fixes_of())
    assert (0, 8) in folds_of(model_of(shift=(-45, -45, 0)), fixes_of())
    shrunk = folds_of(model_of(scale=0.1), fixes_of())
    assert all((a in STRETCH) != (b in STRETCH) for a, b in shrunk)


def test_a_camera_that_settling_dropped_vouches_for_no_pair(tmp_path):
    folded = model_of(shift=(-45, -45, 0))
    without(model_of(), [1]).write(tmp_path)
    assert fixes_of().folds(folded, pycolmap.Reconstruction(tmp_path), {(0, 8)}) == {(0, 8)}


def test_without_fixes_nothing_is_changed():
    fixes = fixes_of([replace(shot, place=(np.nan, np.nan)) for shot in SHOTS])
    model = model_of(shift=(9, 0, 0))
    before = centres_of(model)
    assert (centres_of(fixes.settle(model, 1)) == before).all()
    assert not folds_of(model, fixes)
