"""The training loss: L1 mixed with 1 − SSIM over whole windows."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from mappearance.kernels.conventions import SSIM_C1, SSIM_C2, SSIM_TAPS
from mappearance.kernels.cpu import ssim
from mappearance.kernels.rasteriser import as_array


def photometric_loss(image: Tensor, target: Tensor, ssim_share: float) -> Tensor:
    """Both are channels × height × width."""
    channels, height, width = image.shape
    if min(height, width) < SSIM_TAPS:
        return (image - target).abs().mean()
    if image.device.type != "cpu":
        return with_torch(image, target, ssim_share)
    windows = channels * (height - SSIM_TAPS + 1) * (width - SSIM_TAPS + 1)
    return _Fused.apply(image, target, (1 - ssim_share) / image.numel(), ssim_share / windows)


def with_torch(image: Tensor, target: Tensor, ssim_share: float) -> Tensor:
    maps = torch.cat([image, target, image * image + target * target, image * target])[None]
    window = _window(image.device, image.dtype).expand(maps.shape[1], 1, 1, SSIM_TAPS)
    for taps in (window, window.transpose(2, 3)):
        maps = torch.nn.functional.conv2d(maps, taps, groups=len(taps))
    x, y, squares, product = maps[0].chunk(4)
    brightness = (2 * x * y + SSIM_C1) / (x * x + y * y + SSIM_C1)
    structure = (2 * (product - x * y) + SSIM_C2) / (squares - x * x - y * y + SSIM_C2)
    return torch.lerp(
        (image - target).abs().mean(), 1 - (brightness * structure).mean(), ssim_share
    )


@cache
def _window(device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(ssim.WINDOW, device=device, dtype=dtype)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, target: Tensor, *weights: float) -> Tensor:
        parts, ctx.gradient = ssim.loss_and_gradient(as_array(image), as_array(target), *weights)
        return torch.tensor(parts.sum(), dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        return torch.from_numpy(ctx.gradient) * pulls[0], None, None, None
