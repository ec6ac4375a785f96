"""A plain float64 rasteriser on gsplat's own projection reference, and random inputs for it."""

import numpy as np
import torch
from gsplat.cuda._torch_impl import _fully_fused_projection, _quat_scale_to_covar_preci
from scipy.spatial.transform import Rotation

from mappearance.camera import Camera
from mappearance.kernels.rasteriser import Gaussians


def project(means, quats, scales, pose, intrinsics, width, height):
    covariances, _ = _quat_scale_to_covar_preci(quats, scales, compute_preci=False)
    _, centres, depths, conics, _ = _fully_fused_projection(
        means, covariances, pose[None], intrinsics[None], width, height
    )
    return centres[0], depths[0], conics[0]


def blend(centres, depths, conics, opacities, colours, width, height):
    """Returns the image, alpha, and each splat's offset from each pixel."""
    sides = [torch.arange(side, device=centres.device) for side in (height, width)]
    rows, columns = torch.meshgrid(sides, indexing="ij")
    offsets = centres[:, None, None] - (torch.stack([columns, rows], dim=-1) + 0.5)
    dx, dy = offsets.unbind(-1)
    a, b, c = conics.T[..., None, None]
    alphas = opacities[:, None, None] * torch.exp(-(a * dx * dx + c * dy * dy) / 2 - b * dx * dy)
    alphas = alphas.clamp(max=0.999) * (alphas >= 1 / 255) * (depths > 0.01)[:, None, None]
    order = depths.argsort()
    after = (1 - alphas[order]).cumprod(dim=0)
    weights = alphas[order] * torch.cat([torch.ones_like(after[:1]), after[:-1]]) * (after > 1e-4)
    return torch.einsum("nhw,nc->chw", weights, colours[order]), weights.sum(dim=0), offsets


def rasterise(gaussians, colours, camera):
    pose, intrinsics = torch.tensor(camera.world_to_camera), torch.tensor(camera.intrinsics)
    size = camera.width, camera.height
    centres, depths, conics = project(*(t.T for t in gaussians[:3]), pose, intrinsics, *size)
    channels = torch.cat([colours, depths[None]]).T
    image, alpha, offsets = blend(centres, depths, conics, gaussians.opacities, channels, *size)
    return image[:-1], alpha, image[-1] / alpha.clamp(min=1e-10), offsets


def random_scene(seed, count=150, channels=3, size=(45, 37)):
    """Splats in front of, beside and behind an off-centre camera; some opaque, some too faint."""
    random = np.random.default_rng(seed)
    pose = np.eye(4)
    pose[:3, :3] = Rotation.random(rng=random).as_matrix()
    pose[:3, 3] = random.normal(size=3)
    camera = Camera(*size, 0.9 * size[0], size[0], 0.4 * size[0], 0.6 * size[1], pose)
    seen = random.uniform([-2.5, -2.5, 1], [2.5, 2.5, 5], (count, 3))
    seen[::10, 2] *= -1
    tables = (
        pose[:3, :3].T @ (seen - pose[:3, 3]).T,
        random.normal(size=(4, count)),
        np.exp(random.uniform(-4.5, 0, (3, count))),
        random.uniform(-0.1, 1.3, count).clip(0.002, 1),
        random.uniform(size=(channels, count)),
    )
    *shape, colours = (torch.tensor(table, dtype=torch.float32) for table in tables)
    return Gaussians(*shape), colours, camera
