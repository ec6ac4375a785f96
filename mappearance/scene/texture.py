"""DL3DV's texture frequency: how much fine detail a scene's photographs hold."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pywt
from PIL import Image

from mappearance.errors import UserError
from mappearance.scene.images import decode
from mappearance.scene.prepare import WORKERS

FRAMES = 100
LONG_SIDE = 960  # the measure depends on the size, and this is the benchmark's
WAVELET = "bior1.3"


def texture_frequency(paths: Sequence[Path]) -> float:
    """The mean over up to 100 evenly spaced frames. NaN if none can be read."""
    chosen = np.linspace(0, len(paths) - 1, min(FRAMES, len(paths))).round().astype(int)
    with ThreadPoolExecutor(WORKERS) as pool:
        values = [v for v in pool.map(_of_frame, (paths[i] for i in chosen)) if v is not None]
    return float(np.mean(values)) if values else np.nan


def _of_frame(path: Path) -> float | None:
    try:
        grey = Image.fromarray(decode(path)[0]).convert("L")
    except UserError:  # damaged files are reported by the checks
        return None
    grey.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.BOX)
    _, details = pywt.dwt2(np.asarray(grey, np.float32) / 255, WAVELET)
    return float(np.linalg.norm(np.array(details))) / (grey.width * grey.height)
