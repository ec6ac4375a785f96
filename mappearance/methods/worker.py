"""Trains a method and renders its queries, inside the method's own process."""

import random
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mappearance import __version__
from mappearance.bundle import Bundle
from mappearance.methods.conformance import load_class, to_pixels
from mappearance.methods.interface import Setup
from mappearance.progress import track

LIBRARIES = ("numpy", "numba", "torch", "gsplat")


def train_and_render(import_path: str, setup: Setup, bundle: Bundle, out: Path) -> dict[str, Any]:
    method_class = load_class(import_path)
    random.seed(setup.seed)
    np.random.seed(setup.seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(setup.seed)
    started = time.perf_counter()
    method = method_class(setup)
    method.train(bundle)
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    train_seconds, render_seconds = time.perf_counter() - started, 0.0
    for query in track(bundle.queries, "Rendering"):
        started = time.perf_counter()
        render = method.render(query)
        render_seconds += time.perf_counter() - started
        Image.fromarray(to_pixels(render, query)).save(out / f"{query.id}.png", compress_level=1)
    notes = [str(line) for line in getattr(method, "notes", list)()]
    return {"train_seconds": train_seconds, "render_seconds": render_seconds, "notes": notes}


def _peak_memory_bytes() -> int | None:
    if sys.platform != "linux":
        return None
    import resource

    # ru_maxrss of this process would start from the size of the one that launched it.
    status = Path("/proc/self/status").read_text()
    own = int(status.partition("VmHWM:")[2].split()[0]) if "VmHWM:" in status else 0
    return 1024 * max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) or None


def resources_used() -> dict[str, Any]:
    torch = sys.modules.get("torch")
    on_gpu = torch is not None and torch.cuda.is_initialized()
    versions = {
        name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules
    }
    return {
        "peak_memory_bytes": _peak_memory_bytes(),
        "peak_gpu_memory_bytes": torch.cuda.max_memory_allocated() if torch and on_gpu else None,
        "gpu_name": torch.cuda.get_device_name() if torch and on_gpu else None,
        "versions": {"mappear": __version__, "python": sys.version.split()[0], **versions},
    }
