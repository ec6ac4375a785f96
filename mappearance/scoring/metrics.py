"""The metrics and the scorer. Only building a `Scorer` imports torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mappearance.allocator import keep_freed_memory
from mappearance.errors import UserError
from mappearance.files import digest
from mappearance.scoring.weights import trunk_file


@dataclass(frozen=True)
class Metric:
    title: str
    decimals: int
    sign: int
    """+1 where higher is better, -1 where lower is."""
    trunk: str | None = None
    version: int = 1
    """Raised by any change to the values, which keeps old and new scores out of one column."""


METRICS = {
    "psnr": Metric("PSNR", 2, +1),
    "ssim": Metric("SSIM", 3, +1),
    "lpips_vgg": Metric("LPIPS-VGG", 3, -1, trunk="vgg"),
    "lpips_alex": Metric("LPIPS-Alex", 3, -1, trunk="alex"),
}
DEFAULT_METRICS = ("psnr", "ssim", "lpips_vgg")


def parse_metrics(metrics: str | Iterable[str]) -> tuple[str, ...]:
    """Names, or text such as `PSNR, ssim`, in the order of `METRICS`."""
    text = metrics if isinstance(metrics, str) else ",".join(metrics)
    names = set(text.lower().replace("-", "_").replace(",", " ").split())
    unknown = sorted(names - METRICS.keys())
    if unknown or not names:
        cause = f"There is no metric {unknown[0]!r}" if unknown else "No metric is named"
        raise UserError(f"{cause}. Give --metrics any of {','.join(METRICS)}.")
    return tuple(name for name in METRICS if name in names)


def fingerprints(metrics: str | Iterable[str]) -> dict[str, str]:
    return {name: digest([name, METRICS[name].version]) for name in parse_metrics(metrics)}


def check_weights(metrics: str | Iterable[str]) -> None:
    """Download what the metrics need, or say why not, before any time is spent on training."""
    for name in parse_metrics(metrics):
        if trunk := METRICS[name].trunk:
            trunk_file(trunk)


class Scorer:
    def __init__(self, metrics: str | Iterable[str] = DEFAULT_METRICS, device: str = "cpu") -> None:
        self.metrics = parse_metrics(metrics)
        self.device = device
        check_weights(self.metrics)
        keep_freed_memory()

        from mappearance.scoring.measures import build_measure

        self._measures = {name: build_measure(name, device) for name in self.metrics}

    def score(
        self, truth: np.ndarray, mask: np.ndarray | None, renders: Sequence[np.ndarray]
    ) -> list[dict[str, float]]:
        """Score uint8 H×W×3 renders of one photograph. `mask` is H×W, and False ignores a pixel.

        A metric is NaN where the image is too small for it, or the mask leaves it nothing.
        """
        from mappearance.scoring.measures import measure_all

        for image in (truth, *renders):
            if image.dtype != np.uint8 or image.shape != (*truth.shape[:2], 3):
                raise ValueError(
                    f"Expected uint8 {(*truth.shape[:2], 3)}, got {image.dtype} {image.shape}."
                )
        return measure_all(self._measures, truth, mask, renders, self.device)
