"""Cameras for the frames of a video."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation, RotationSpline

from mappearance.camera import Camera


def pose_of(rotation: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """World to camera, from its rotation and where the camera stands."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, -rotation @ centre
    return pose


def with_long_side(camera: Camera, pixels: int) -> Camera:
    factor = pixels / max(camera.width, camera.height)
    return camera.resized(*(max(round(side * factor), 1) for side in (camera.width, camera.height)))


def through(cameras: Sequence[Camera], frames: int, radian: float) -> list[Camera]:
    """A smooth flight with the first one's lens, in which a turn of 1 rad takes as long as a move
    of `radian`."""
    centres = np.array([camera.centre for camera in cameras])
    rotations = Rotation.from_matrix([camera.world_to_camera[:3, :3].T for camera in cameras])
    if len(cameras) == 1:
        return [cameras[0]] * frames
    turns = (rotations[:-1].inv() * rotations[1:]).magnitude()
    legs = np.linalg.norm(np.diff(centres, axis=0), axis=1) / radian + turns + 1e-6
    knots = np.append(0, legs.cumsum())
    steps = np.linspace(0, knots[-1], frames)
    # PCHIP does not overshoot, so the flight never dips below the ground between two views.
    places, facings = (
        PchipInterpolator(knots, centres)(steps),
        RotationSpline(knots, rotations)(steps),
    )
    return [
        replace(cameras[0], world_to_camera=pose_of(facing.T, place))
        for facing, place in zip(facings.as_matrix(), places, strict=True)
    ]


def around(camera: Camera, frames: int, middle: np.ndarray, up: np.ndarray) -> list[Camera]:
    """Once round the vertical through `middle`. The last frame leads back to the first."""
    turns = Rotation.from_rotvec(np.outer(np.arange(frames) * 2 * np.pi / frames, up)).as_matrix()
    rotation, arm = camera.world_to_camera[:3, :3], camera.centre - middle
    return [
        replace(camera, world_to_camera=pose_of(rotation @ turn.T, middle + turn @ arm))
        for turn in turns
    ]
