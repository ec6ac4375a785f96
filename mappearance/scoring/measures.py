"""PSNR and SSIM on tensors, and the conversion that every metric shares."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d
from torchmetrics.functional.image import (
    peak_signal_noise_ratio,
    structural_similarity_index_measure,
)

from mappearance.scoring.metrics import METRICS

Measure = Callable[[Tensor, Tensor | None, Sequence[Tensor]], list[float]]
"""(photograph, valid pixels, renders) to scores. Images are 1×3×H×W in [0, 1]; valid is H×W."""

MAX_PSNR = 100.0  # a perfect render's PSNR is infinite, and would take every mean with it
WINDOW = 11
MASKED_GREY = 0.5


def psnr(truth: Tensor, valid: Tensor | None, renders: Sequence[Tensor]) -> list[float]:
    def kept(image: Tensor) -> Tensor:
        return image if valid is None else image[:, :, valid]

    target = kept(truth)
    scores = (peak_signal_noise_ratio(kept(render), target, data_range=1.0) for render in renders)
    return [float(score.clamp(max=MAX_PSNR)) for score in scores]


def ssim(truth: Tensor, valid: Tensor | None, renders: Sequence[Tensor]) -> list[float]:
    """The mean over the windows that lie wholly inside the image and hold no masked pixel."""
    if min(truth.shape[2:]) < WINDOW:
        return [math.nan] * len(renders)
    whole = None if valid is None else max_pool2d((~valid)[None].float(), WINDOW, 1)[0] == 0
    inner = slice(WINDOW // 2, -(WINDOW // 2))
    scores = []
    for render in renders:
        _, padded = structural_similarity_index_measure(
            render, truth, data_range=1.0, return_full_image=True
        )
        similarity = padded[0, :, inner, inner]
        scores.append(float((similarity if whole is None else similarity[:, whole]).mean()))
    return scores


def build_measure(name: str, device: str) -> Measure:
    if trunk := METRICS[name].trunk:
        from mappearance.scoring.perceptual import Perceptual

        return Perceptual(trunk, device)
    return {"psnr": psnr, "ssim": ssim}[name]


@torch.inference_mode()
def measure_all(
    measures: Mapping[str, Measure],
    truth: np.ndarray,
    mask: np.ndarray | None,
    renders: Sequence[np.ndarray],
    device: str,
) -> list[dict[str, float]]:
    valid = None if mask is None or mask.all() else torch.from_numpy(mask != 0).to(device)

    def tensor(pixels: np.ndarray) -> Tensor:
        # H×W×3 is channels-last already, which makes SSIM's convolution three times as fast.
        image = torch.from_numpy(pixels.copy()).to(device)[None].permute(0, 3, 1, 2) / 255
        return image if valid is None else image.masked_fill_(~valid, MASKED_GREY)

    photograph, predictions = tensor(truth), [tensor(render) for render in renders]
    # By default cuDNN convolves in TF32, whose 10 bits are too few for SSIM's variances.
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        columns = [measure(photograph, valid, predictions) for measure in measures.values()]
    return [dict(zip(measures, row, strict=True)) for row in zip(*columns, strict=True)]
