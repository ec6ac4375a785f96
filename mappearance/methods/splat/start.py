"""The splats that training starts from."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from mappearance.bundle import Bundle
from mappearance.kernels.conventions import BLOCK
from mappearance.methods.frame import Frame
from mappearance.methods.splat.ground import on_the_ground
from mappearance.methods.splat.tables import spatial_order

_FEWEST = 512
_OPACITY = 0.3


def starting_splats(bundle: Bundle, frame: Frame, budget: int) -> tuple[dict[str, Tensor], Tensor]:
    """The tables of shape and opacity, and each splat's colour (3 × N)."""
    random = np.random.default_rng(torch.initial_seed())
    positions, colours = bundle.points()
    positions, colours = frame.points(positions), colours / 255
    kept = random.permutation(len(positions))[: max(budget // 3, BLOCK)]
    origins, rays = _random_rays(bundle, frame, max(budget // 4, _FEWEST), random)
    if len(positions) < _FEWEST:  # triangulation left the scene nearly empty
        seeds = (origins + rays * np.exp(random.uniform(-0.3, 1.5, (len(rays), 1))))[:_FEWEST]
    else:
        seeds = on_the_ground(positions, origins, rays, frame.up.numpy(), random)
    nearest = (
        colours[KDTree(positions).query(seeds)[1]] if len(positions) else np.full_like(seeds, 0.5)
    )
    positions, colours = (
        np.concatenate([positions[kept], seeds]),
        np.concatenate([colours[kept], nearest]),
    )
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


def _random_rays(
    bundle: Bundle, frame: Frame, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Origins and directions through random pixels of random training views."""
    cameras = [frame.camera(view.camera) for view in bundle.train]
    chosen = random.integers(len(cameras), size=count)
    unproject = np.array(
        [
            c.world_to_camera[:3, :3].T @ np.linalg.inv(c.intrinsics) * [c.width, c.height, 1]
            for c in cameras
        ]
    )
    pixels = np.column_stack([random.uniform(size=(count, 2)), np.ones(count)])
    return np.array([c.centre for c in cameras])[chosen], np.einsum(
        "nij,nj->ni", unproject[chosen], pixels
    )
