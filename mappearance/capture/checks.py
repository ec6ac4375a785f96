"""Signs that a model is incomplete or wrong, though the mapper was content with it."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pycolmap
from scipy.spatial import KDTree

from mappearance.capture.links import components
from mappearance.capture.shots import Shot, clock_of, positions_of, sequences_of
from mappearance.capture.upright import Poses
from mappearance.faults import some

MAX_GPS_ERROR_M = 15.0
"""Phones beside buildings are often 10 m out."""
JUMP_FACTOR = 3.0
"""Times what the nearby steps of the sequence would lead one to expect."""
MIN_JUMP_SHARE = 0.02
"""Of the cameras' extent."""
FOLD_DEG = 120.0
MIN_SHARED_POINTS = 15
MIN_JOINING_POINTS = 50


def gps_errors(shots: Sequence[Shot], poses: Poses) -> np.ndarray:
    """Metres between each camera and its fix, counting the height where that is known."""
    offsets = poses.centres - positions_of(shots)
    return np.hypot(np.hypot(offsets[:, 0], offsets[:, 1]), np.nan_to_num(offsets[:, 2]))


def check(shots: Sequence[Shot], poses: Poses, in_metres: bool) -> list[str]:
    extent = float(np.linalg.norm(np.ptp(poses.centres[poses.known], axis=0)))
    found = []
    for name, members in sequences_of(shots).items():
        posed = [index for index in members if poses.known[index]]
        if not posed:
            found.append(
                f"The sequence {name} ({len(members)} images) did not join the model, and has no "
                "poses. Add a walk or an ascent that overlaps both, raise --ties, or import "
                "stronger matches with --hloc."
            )
        elif len(posed) < len(members) / 2:
            found.append(f"Only {len(posed)} of the {len(members)} images of {name} registered.")
        found += _breaks(name, [shots[i] for i in posed], poses, posed, extent)
    if in_metres:
        found += _against_gps(shots, poses)
    return found


def weak_links(shots: Sequence[Shot], model: pycolmap.Reconstruction) -> Iterator[str]:
    """Where neighbouring frames share few points, nothing carries the scale across."""
    seen = _points_seen(model)
    for sequence, members in sequences_of(shots).items():
        names = [shots[index].name for index in members if shots[index].name in seen]
        weak = [
            b for a, b in itertools.pairwise(names) if len(seen[a] & seen[b]) < MIN_SHARED_POINTS
        ]
        if weak:
            yield (
                f"The sequence {sequence} is weakly linked before {some(weak)}, and may have "
                "drifted between such places. Ingest it with a higher --overlap."
            )


def weak_joins(shots: Sequence[Shot], model: pycolmap.Reconstruction) -> Iterator[str]:
    """Sequences that few points tie to the bulk of the model."""
    seen = _points_seen(model)
    posed = [shot for shot in shots if shot.name in seen]
    groups: dict[str | None, set[int]] = defaultdict(set)
    for shot in posed:
        groups[shot.sequence] |= seen[shot.name]
    names = list(groups)
    firm = [
        (a, b)
        for a, b in itertools.combinations(range(len(names)), 2)
        if len(groups[names[a]] & groups[names[b]]) >= MIN_JOINING_POINTS
    ]
    parts = dict(zip(names, components(len(names), firm), strict=True))
    bulk = statistics.mode(parts[shot.sequence] for shot in posed)
    if loose := [name for name, part in parts.items() if name and part != bulk]:
        yield (
            f"Few points join {some(loose)} to the rest of the model, so they may be out by as "
            "much as their GPS is, or more without it. Film an ascent that faces what they show."
        )


def _points_seen(model: pycolmap.Reconstruction) -> dict[str, set[int]]:
    return {
        image.name: {point.point3D_id for point in image.get_observation_points2D()}
        for image in model.images.values()
        if image.has_pose
    }


def _breaks(
    name: str, shots: list[Shot], poses: Poses, posed: list[int], extent: float
) -> Iterator[str]:
    if len(posed) < 5:
        return
    steps = np.linalg.norm(np.diff(poses.centres[posed], axis=0), axis=1)
    seconds = np.diff(clock_of(shots))
    speeds = steps / seconds
    usual = [np.median(speeds[max(i - 3, 0) : i + 4]) for i in range(len(speeds))]
    jumps = (steps > JUMP_FACTOR * seconds * usual) & (steps > MIN_JUMP_SHARE * extent)
    rotations = poses.rotations[posed]
    trace = np.einsum("nij,nij->n", rotations[1:], rotations[:-1])
    turned = trace < 1 + 2 * np.cos(np.radians(FOLD_DEG))
    for flags, what in (
        (jumps & turned, "may be folded: the camera jumps and turns about"),
        (jumps & ~turned, "jumps"),
    ):
        if flags.any():
            places = some(shots[i + 1].name for i in np.flatnonzero(flags))
            yield f"The sequence {name} {what} at {places}. Look at those frames' poses."


def _against_gps(shots: Sequence[Shot], poses: Poses) -> Iterator[str]:
    errors, gps = gps_errors(shots, poses), positions_of(shots)[:, :2]
    astray, sound = np.flatnonzero(errors > MAX_GPS_ERROR_M), errors <= MAX_GPS_ERROR_M
    if not astray.size:
        return
    yield (
        f"{astray.size} cameras disagree with their GPS by {MAX_GPS_ERROR_M:.0f} m to "
        f"{errors[astray].max():.0f} m: {some(shots[i].name for i in astray.tolist())}. "
        "Either the poses or the fixes are wrong; see gps_error in capture/registration.csv."
    )
    if sound.any():
        gap, nearest = KDTree(poses.centres[sound]).query(poses.centres[astray])
        apart = np.linalg.norm(gps[astray] - gps[sound][nearest], axis=1)
        folded = astray[apart > 4 * gap + MAX_GPS_ERROR_M]
        # One bad fix looks the same; a fold takes a stretch of frames with it.
        if folded.size >= 3:
            yield (
                f"The model may be folded: {some(shots[i].name for i in folded)} stand among "
                "cameras that GPS puts somewhere else."
            )
