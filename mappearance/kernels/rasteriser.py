"""One rasteriser interface: gsplat on CUDA, and our Numba kernels on a CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from mappearance.kernels.conventions import BLOCK, DILATION, MIN_ALPHA, NEAR
from mappearance.kernels.cpu import binning, blend, project
from mappearance.kernels.viewpoint import Viewpoint


class Gaussians(NamedTuple):
    """One splat to a column, so that arithmetic runs along long rows."""

    means: Tensor
    """3 × N."""
    quats: Tensor
    """4 × N, w first, of any length."""
    scales: Tensor
    """3 × N."""
    opacities: Tensor
    """N."""


@dataclass(frozen=True)
class Raster:
    image: Tensor
    """Channels × height × width, over black."""
    alpha: Tensor
    depth: Tensor | None
    """The expected distance along the camera's axis, where it was asked for."""
    screen_gradient: Callable[[], Tensor]
    """After `backward`: 2 × N, each splat's gradient in x and y as a sum of absolute values."""


def rasterise(
    gaussians: Gaussians, colours: Tensor, view: Viewpoint, *, depth: bool = False
) -> Raster:
    """Blend `colours` (any number of channels × N)."""
    if depth:
        colours = torch.cat([colours, view.pose[2:3, :3] @ gaussians.means + view.pose[2, 3]])
    backend = with_numba if colours.device.type == "cpu" else with_gsplat
    image, alpha, screen_gradient = backend(gaussians, colours, view)
    if depth:
        return Raster(image[:-1], alpha, image[-1] / alpha.clamp(min=1e-10), screen_gradient)
    return Raster(image, alpha, None, screen_gradient)


def with_gsplat(
    gaussians: Gaussians, colours: Tensor, view: Viewpoint
) -> tuple[Tensor, Tensor, Callable[[], Tensor]]:
    import gsplat

    image, alpha, details = gsplat.rasterization(
        means=gaussians.means.T.contiguous(),
        quats=gaussians.quats.T.contiguous(),
        scales=gaussians.scales.T.contiguous(),
        opacities=gaussians.opacities,
        colors=colours.T.contiguous(),
        viewmats=view.pose[None],
        Ks=view.intrinsics[None],
        width=view.width,
        height=view.height,
        near_plane=NEAR,
        eps2d=DILATION,
        packed=False,
        absgrad=len(colours) <= 32,  # more channels are blended in chunks, each with its own
    )
    return image[0].permute(2, 0, 1), alpha[0, ..., 0], lambda: details["means2d"].absgrad[0].T


def with_numba(
    gaussians: Gaussians, colours: Tensor, view: Viewpoint
) -> tuple[Tensor, Tensor, Callable[[], Tensor]]:
    count = colours.shape[1]
    tables = [*gaussians, colours]
    if count % BLOCK:
        tables = [torch.nn.functional.pad(table, (0, -count % BLOCK)) for table in tables]
    left_by_backward: list[Tensor] = []
    image, alpha = _Rasterise.apply(*tables, view, left_by_backward)
    return image, alpha, lambda: left_by_backward[-1][:, :count]


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        *shape, opacities, colours, view, ctx.screen_gradients = inputs
        ctx.shape, ctx.view = [as_array(table) for table in shape], view
        ctx.opacities = opacities.clamp(min=MIN_ALPHA / 2)
        screen = project.project(*ctx.shape, as_array(ctx.opacities.log()), *view.arrays)
        ctx.bins = bins = binning.bin_splats(screen, as_array(colours), view.width, view.height)
        ctx.image = blend.blend(
            bins.records,
            bins.tile_starts,
            bins.tile_records,
            view.width,
            view.height,
            numba.get_num_threads(),
        )
        return torch.from_numpy(ctx.image[:-1]), torch.from_numpy(ctx.image[-1])

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        bins = ctx.bins
        d_records = blend.blend_backward(
            bins.records,
            bins.band_starts,
            bins.tile_starts,
            bins.tile_records,
            ctx.image,
            *map(as_array, pulls),
            numba.get_num_threads(),
        )
        d_screen = blend.sum_by_splat(d_records, bins.splat_starts, bins.splat_records)
        d_shape = torch.from_numpy(project.project_backward(*ctx.shape, *ctx.view.arrays, d_screen))
        rows = torch.from_numpy(d_screen)
        ctx.screen_gradients.append(rows[project.ABS_X : project.ABS_Y + 1])
        d_opacities = rows[project.D_LOG_OPACITY] / ctx.opacities
        return *d_shape.split([3, 4, 3]), d_opacities, rows[project.ROWS :], None, None
