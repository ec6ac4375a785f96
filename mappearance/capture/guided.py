"""Solves the poses with GPS as a guide, which keeps look-alike facades apart."""

from collections.abc import Mapping

import numpy as np
import pycolmap

from mappearance.capture.adjust import SLACK_PIXELS, prune, triangulate
from mappearance.capture.course import Course
from mappearance.capture.database import FeatureDatabase
from mappearance.capture.epipolar import Refined, refine
from mappearance.capture.gps import Fixes
from mappearance.capture.links import Link, components
from mappearance.capture.pairs import Pair
from mappearance.capture.sketch import sketch

FITTING_SHARE = 0.5
"""Of a link's matches, for the link to be kept."""
EXPLAINED_SHARE = 0.85
"""Of the matches that agree with their neighbours. If fewer fit, the fixes were no guide."""
ROUNDS = (30, 4), (3, 1), (1, SLACK_PIXELS)
"""Degrees by which rays may miss their point, and the adjustment's slack in pixels. The first round
is wide, as matches alone leave the spacing along a straight track as GPS has it."""


def solve_guided(
    database: FeatureDatabase, course: Course, links: Mapping[Pair, Link], agreed: set[Pair]
) -> pycolmap.Reconstruction:
    """The largest part that matches hold together; empty if the fixes contradict the images."""
    # A photograph with neither a fix nor neighbours is posed later, against the finished points.
    guidable = course.located | [shot.sequence is not None for shot in database.shots]
    # Only fixes can vouch for a link that its neighbours voted down.
    links = {
        pair: link
        for pair, link in links.items()
        if (guidable if pair in agreed else course.located)[list(pair)].all()
    }
    if agreed.isdisjoint(links):
        return pycolmap.Reconstruction()
    poses, links_left = sketch(course, links, agreed)
    if not links_left:
        return pycolmap.Reconstruction()
    lenses = np.unique(database.camera_ids, return_inverse=True)[1]
    refined = refine(poses, course, lenses, links_left)
    sound = {pair for pair, share in refined.shares.items() if share > FITTING_SHARE}
    support = {pair: links[pair].inliers for pair in agreed & links.keys()}
    if sum(support.get(pair, 0) for pair in sound) < EXPLAINED_SHARE * sum(support.values()):
        return pycolmap.Reconstruction()

    parts = components(len(lenses), sound)
    joined = parts == np.bincount(parts).argmax()
    cache = database.cache({pair for pair in sound if joined[pair[0]]})
    model = _posed_model(cache, database, refined, lenses, np.flatnonzero(joined))
    fixes = Fixes(course, database.ids)
    for degrees, slack in ROUNDS:
        triangulate(model, cache, degrees)
        fixes.settle(model, database.settings.workers, slack)
    prune(model)
    return model


def _posed_model(
    cache: pycolmap.DatabaseCache,
    database: FeatureDatabase,
    refined: Refined,
    lenses: np.ndarray,
    chosen: np.ndarray,
) -> pycolmap.Reconstruction:
    model = pycolmap.Reconstruction()
    model.load(cache)
    for camera_id, lens in dict(zip(database.camera_ids, lenses, strict=True)).items():
        camera = model.cameras[camera_id]
        focal, x, y, _ = camera.params
        camera.params = [focal * refined.zooms[lens], x, y, refined.bends[lens]]
    for index in chosen:
        rotation, centre = refined.poses.rotations[index], refined.poses.centres[index]
        frame = model.frames[model.images[database.ids[index]].frame_id]
        frame.rig_from_world = pycolmap.Rigid3d(pycolmap.Rotation3d(rotation), -rotation @ centre)
        model.register_frame(frame.frame_id)
    return model
