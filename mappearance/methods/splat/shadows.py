"""How much sunlight reaches each splat, found by rendering the splats from the sun."""

import math

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from mappearance.camera import Camera
from mappearance.kernels.rasteriser import Gaussians, rasterise
from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods.splat.densify import rotate

_DISTANCE = 100  # in radii of the scene: far enough for parallel rays
_PROBE_OPACITY = 0.02
_PROBE_PIXELS = 0.6
_CLEARANCE = 2.0  # standard deviations by which an occluder must lie in front
_FUZZ = 4.0  # the thickness of a reconstructed surface, in pixels of the sun's view
_FULLY_LIT = 0.85


def sunlight_reaching(gaussians: Gaussians, towards_sun: np.ndarray, rise: float) -> Tensor:
    """The transmittance from the sun to each splat's centre, from 0 to 1.

    `rise` is the sine of the sun's elevation.

    A faint probe stands at each centre. The image's gradient by a probe's colour is the light that
    it caught, so this needs nothing but the rasteriser, on either device.
    """
    means, quats, scales, opacities = (table.detach() for table in gaussians)
    count = len(opacities)
    view, pixel = _sun_view(means, towards_sun, size=int(np.clip(2 * math.sqrt(count), 32, 2048)))
    sun = means.new_tensor(towards_sun)[:, None]
    # Splats sort by their centres, so those of one surface would shade each other unless moved.
    inverse = torch.cat([-quats[:1], quats[1:]])
    thickness = (rotate(inverse, sun.expand_as(means)) * scales).square().sum(dim=0).sqrt()
    behind = means - sun * (_CLEARANCE * thickness + _FUZZ * pixel / max(rise, 0.3))
    # Faint and very broad splats are haze that no picture pinned down; they should cast little.
    widths = scales.median(dim=0).values
    breadth = widths / widths.kthvalue(max(int(0.85 * count), 1)).values
    occluders = (
        behind,
        quats,
        scales,
        (1.5 * opacities - 0.2).clamp(0, 1) / (1 + (breadth / 1.5) ** 4),
    )
    probe_scales = torch.full_like(scales, _PROBE_PIXELS * pixel)
    probes = means, quats, probe_scales, torch.full_like(opacities, _PROBE_OPACITY)
    both = Gaussians(*(torch.cat(pair, dim=-1) for pair in zip(probes, occluders, strict=True)))
    caught, unshaded = _caught(both, view)[:count], _caught(Gaussians(*probes), view)
    return torch.where(unshaded > 1e-4, caught / unshaded / _FULLY_LIT, 1).clamp(max=1)


def _caught(gaussians: Gaussians, view: Viewpoint) -> Tensor:
    with torch.enable_grad():
        colours = torch.ones_like(gaussians.opacities)[None].requires_grad_()
        return torch.autograd.grad(rasterise(gaussians, colours, view).image.sum(), colours)[0][0]


def _sun_view(means: Tensor, towards_sun: np.ndarray, size: int) -> tuple[Viewpoint, float]:
    """A view of all but the outlying splats, and the width of its pixels in the scene."""
    rotation = Rotation.align_vectors([[0, 0, 1]], [-towards_sun])[0].as_matrix()
    sample = rotation @ means[:, :: max(means.shape[1] // 4096, 1)].cpu().numpy()
    low, high = np.quantile(sample, [0.005, 0.995], axis=1)
    extent = np.maximum(1.1 * (high - low), 1e-3)
    pixel = float(np.sqrt(extent[0] * extent[1]) / size)
    width, height = np.clip(extent[:2] / pixel, 8, 4 * size).astype(int).tolist()
    pose, distance = np.eye(4), _DISTANCE * extent.max() / 2
    pose[:3, :3], pose[:3, 3] = rotation, [0, 0, distance] - (low + high) / 2
    focal = distance / pixel
    camera = Camera(width, height, focal, focal, width / 2, height / 2, pose)
    return Viewpoint(camera, means.device), pixel
