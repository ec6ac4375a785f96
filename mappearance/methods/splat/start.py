"""The splats that training starts from."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from mappearance.bundle import Bundle
from mappearance.kernels.conventions import BLOCK
from mappearance.methods.frame import Frame
from mappearance.methods.splat.tables import spatial_order

_FEWEST = 2048
_OPACITY = 0.3


def starting_splats(bundle: Bundle, frame: Frame, budget: int) -> tuple[dict[str, Tensor], Tensor]:
    """The tables of shape and opacity, and each splat's colour (3 × N)."""
    random = np.random.default_rng(torch.initial_seed())
    positions, colours = bundle.points()
    positions, colours = frame.points(positions), colours / 255
    if (lacking := _FEWEST - len(positions)) > 0:
        positions = np.concatenate([positions, _scattered(bundle, frame, lacking, random)])
        colours = np.concatenate([colours, np.full((lacking, 3), 0.5)])
    count = max(min(len(positions), budget // 2) // BLOCK, 1) * BLOCK
    chosen = random.permutation(len(positions))[:count]
    chosen = chosen[spatial_order(torch.from_numpy(positions[chosen].T)).numpy()]
    positions = positions[chosen]
    spacing = KDTree(positions).query(positions, k=4)[0][:, 1:].mean(axis=1)
    tables = {
        "means": positions.T,
        "quats": random.normal(size=(4, count)) / 2,
        "log_scales": np.tile(np.log(spacing.clip(1e-3, 0.5) * 0.7), (3, 1)),
        "opacity_logits": np.full((1, count), np.log(_OPACITY / (1 - _OPACITY))),
    }
    shape = {name: torch.tensor(table, dtype=torch.float32) for name, table in tables.items()}
    return shape, torch.tensor(colours[chosen].T, dtype=torch.float32).clamp(0.05, 0.95)


def _scattered(bundle: Bundle, frame: Frame, count: int, random: np.random.Generator) -> np.ndarray:
    """Points in front of the cameras, for a scene that triangulation left nearly empty."""
    cameras = [frame.camera(view.camera) for view in bundle.train]
    points = []
    for index in random.integers(len(cameras), size=count):
        camera = cameras[index]
        pixel = random.uniform(0, camera.width), random.uniform(0, camera.height), 1
        ray = np.linalg.solve(camera.intrinsics, pixel) @ camera.world_to_camera[:3, :3]
        points.append(camera.centre + ray * np.exp(random.uniform(-0.3, 1.5)))
    return np.array(points)
