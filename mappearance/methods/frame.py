"""Coordinates in which one set of learning rates suits every scene."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from mappearance.bundle import Bundle
from mappearance.camera import Camera


class Frame(nn.Module):
    """The origin is amid the points, and the unit is a typical point's distance from a camera."""

    origin: Tensor
    unit: Tensor
    up: Tensor

    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        cameras = [view.camera for view in bundle.train]
        centres = np.array([camera.centre for camera in cameras])
        points = bundle.points()[0].astype(np.float64)
        if len(points):
            origin, unit = np.median(points, axis=0), np.median(KDTree(centres).query(points)[0])
        else:
            origin, unit = centres.mean(axis=0), np.linalg.norm(centres.std(axis=0))
        for name, value in {"origin": origin, "unit": unit or 1.0, "up": _up(cameras)}.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float64))

    def camera(self, camera: Camera) -> Camera:
        return camera.recentred(self.origin.cpu().numpy(), 1 / self.unit.item())

    def points(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin.cpu().numpy()) / self.unit.item()


def _up(cameras: list[Camera]) -> np.ndarray:
    """People keep the horizon level, so up is square to the cameras' x axes."""
    rights, downs, _ = np.array([camera.world_to_camera[:3, :3] for camera in cameras]).transpose(
        1, 0, 2
    )
    tilt = rights.T @ rights / len(cameras) + 1e-3 * np.eye(3)
    up = np.linalg.solve(tilt, -downs.mean(axis=0) + 1e-9)
    return up / np.linalg.norm(up)
