"""Checks what this machine can do, and says how to mend what it cannot."""

import importlib
import importlib.util
import platform
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mappearance import __version__
from mappearance.errors import UserError
from mappearance.files import cache_root
from mappearance.kernels.devices import choose_device, prepare_gsplat
from mappearance.methods.registry import resolve_baseline
from mappearance.progress import track
from mappearance.runs.check import Finding, write_trial_bundle
from mappearance.runs.launch import run_method

LIBRARIES = {
    "training": ("numpy", "torch", "numba", "gsplat"),
    "reading scenes": ("pycolmap", "pvlib", "pandas", "cv2", "pillow_heif", "tzfpy"),
    "scoring": ("torchmetrics", "lpips", "matplotlib", "jinja2"),
}
EXTRAS = {
    "synth": ("mitsuba",),
    "capture": ("av", "h5py", "timm", "transformers"),
    "view": ("av", "viser"),
    "ray": ("ray",),
}


class Absent(Exception):
    """An optional part is not there."""


def _libraries(names: tuple[str, ...]) -> str:
    modules = {name: importlib.import_module(name) for name in names}
    return ", ".join(
        f"{name} {getattr(it, '__version__', '')}".strip() for name, it in modules.items()
    )


def _extra(name: str) -> str:
    if missing := [module for module in EXTRAS[name] if not importlib.util.find_spec(module)]:
        raise Absent(f"lacks {', '.join(missing)}: pip install 'mappear[{name}]'")
    return "installed"


def _cache() -> str:
    try:
        cache_root().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_root()).close()
    except OSError as error:
        raise UserError(f"{error}. Set MAPPEAR_CACHE to a folder you can write to.") from error
    return str(cache_root())


def _sandbox() -> str:
    with tempfile.TemporaryDirectory(prefix="mappear-doctor-") as scratch:
        root = Path(scratch)
        (root / "secret").touch()
        spec, bundle = resolve_baseline("copy-nearest"), write_trial_bundle(root / "bundle")
        result = run_method(spec, bundle, root / "out", seed=0, device="cpu", forbidden=[root])
    if result.unconfined:
        raise Absent(f"{result.unconfined}. Results will state the isolation `process`.")
    return f"Landlock kept a method from all {result.probed} forbidden files that it tried"


def _gpu() -> str:
    if choose_device("auto") == "cpu":
        raise Absent("torch finds no CUDA GPU, so methods train on the CPU")
    import torch

    prepare_gsplat()
    names = ", ".join(map(torch.cuda.get_device_name, range(torch.cuda.device_count())))
    return f"{names}; CUDA {torch.version.cuda}; gsplat is built"


def _tinycudann() -> str:
    if not importlib.util.find_spec("tinycudann"):
        raise Absent("not installed; it is optional, and speeds up hashgrid on a GPU")
    try:
        importlib.import_module("tinycudann")
    except (ImportError, OSError) as error:
        raise Absent(f"installed, but it does not load: {error}") from error
    return "installed"


def _weights() -> str:
    import huggingface_hub

    from mappearance.scoring.weights import VGG

    if not isinstance(huggingface_hub.try_to_load_from_cache(*VGG), str):
        raise Absent(f"the first run downloads {VGG[0]}; offline, pass --metrics psnr,ssim")
    return f"{VGG[0]} is cached"


def _finding(subject: str, probe: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", probe())
    except Absent as error:
        return Finding(subject, "note", str(error))
    except UserError as error:
        return Finding(subject, "FAILED", str(error))
    except Exception as error:  # a broken library may raise anything as it loads
        return Finding(subject, "FAILED", f"{error}. Install mappear again in a new environment.")


def doctor() -> list[Finding]:
    """`note` marks an optional part that is absent, and `FAILED` a needed one that is broken."""
    probes: dict[str, Callable[[], str]] = {
        "mappear": lambda: (
            f"{__version__}, Python {platform.python_version()}, {platform.platform()}"
        ),
        **{subject: partial(_libraries, names) for subject, names in LIBRARIES.items()},
        "cache": _cache,
        "sandbox": _sandbox,
        "GPU": _gpu,
        "tinycudann": _tinycudann,
        "LPIPS weights": _weights,
        **{f"{name} extra": partial(_extra, name) for name in EXTRAS},
    }
    return [_finding(*probe) for probe in track(probes.items(), "Checking")]
