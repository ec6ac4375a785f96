"""What lies behind everything: colour as a smooth function of direction and appearance."""

import math
from functools import lru_cache
from typing import ClassVar

import torch
from torch import Tensor, nn

from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods.appearance.codes import Modulation, response
from mappearance.methods.settings import AppearanceSettings

_RINGS, _LOBES = 24, 40
_GRID = 32, 24  # directions down and across an image; the rest is interpolated


class Sky(nn.Module):
    """Rings about the vertical, closest at the horizon, plus broad lobes all round."""

    rates: ClassVar = {"features": 0.02}
    kernels: Tensor

    def __init__(self, settings: AppearanceSettings, up: Tensor) -> None:
        super().__init__()
        self.modulation = Modulation(settings, driven=settings.sky)
        self.features = nn.Parameter(torch.zeros(self.modulation.features, _RINGS + _LOBES))
        heights = torch.sinh(3 * torch.linspace(-1, 1, _RINGS)) / math.sinh(3)
        sharpness = 1 / torch.gradient(heights)[0]
        rings = sharpness[:, None] * torch.cat([up.float().expand(_RINGS, 3), -heights[:, None]], 1)
        z, turn = torch.linspace(-0.97, 0.97, _LOBES), torch.arange(_LOBES) * math.pi * (3 - 5**0.5)
        across = (1 - z * z).sqrt()
        lobes = 7 * torch.stack(
            [across * turn.cos(), across * turn.sin(), z, -torch.ones(_LOBES)], 1
        )
        self.register_buffer("kernels", torch.cat([rings, lobes]))

    def forward(self, directions: Tensor, code: Tensor) -> Tensor:
        """N × 3 unit directions to 3 × N sRGB."""
        offsets = torch.addmm(self.kernels[:, 3:], self.kernels[:, :3], directions.T)
        weights = offsets.square_().clamp_(max=20).neg_().exp_()
        weights /= weights.sum(dim=0)
        return response(self.modulation(self.features, code)[:3] @ weights - 0.7)

    def image(self, view: Viewpoint, code: Tensor) -> Tensor:
        device = self.kernels.device
        rows = torch.linspace(0.5, view.height - 0.5, _GRID[0], device=device)
        columns = torch.linspace(0.5, view.width - 0.5, _GRID[1], device=device)
        coarse = self(view.directions(columns, rows[:, None]).view(-1, 3), code).view(3, *_GRID)
        return _spread(_GRID[0], view.height, device).T @ (
            coarse @ _spread(_GRID[1], view.width, device)
        )


def below_horizon(view: Viewpoint, up: Tensor) -> Tensor:
    """Height × width: 1 where a ray points down by more than a few degrees, else 0."""
    x, y, z = view.pose[:3, :3] @ up.float()
    columns, rows = (
        torch.arange(0.5, size, device=up.device) for size in (view.width, view.height)
    )
    camera = view.camera
    rise = (x * (columns - camera.cx) / camera.fx + z) + (y * (rows - camera.cy) / camera.fy)[
        :, None
    ]
    return rise.mul_(-20).sub_(0.5).clamp_(0, 1)


@lru_cache(maxsize=64)
def _spread(knots: int, size: int, device: torch.device) -> Tensor:
    """Linear interpolation as a matrix, whose backward pass is far quicker than `interpolate`'s."""
    places = torch.linspace(0, knots - 1, size, device=device)
    return (1 - (places - torch.arange(knots, device=device)[:, None]).abs()).clamp(min=0)
