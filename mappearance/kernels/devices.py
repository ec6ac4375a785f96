"""Chooses the device, and finds out before training whether it can be used."""

import ctypes
import os
import sys
import sysconfig

from mappearance.errors import UserError

DEVICES = ("auto", "cpu", "cuda")


def choose_device(requested: str) -> str:
    if requested not in DEVICES:
        raise UserError(
            f"--device takes {', '.join(DEVICES)}, not {requested!r}. "
            "Choose among several GPUs with CUDA_VISIBLE_DEVICES."
        )
    if requested != "cpu" and _has_gpu():
        return "cuda"
    if requested == "cuda":
        raise UserError("torch finds no CUDA GPU. Check `nvidia-smi`, or pass --device cpu.")
    return "cpu"


def _has_gpu() -> bool:
    try:  # without a driver there is no need to spend seconds importing torch
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def prepare_gsplat() -> None:
    """Import gsplat's CUDA extension, which compiles it the first time."""
    from filelock import FileLock

    from mappearance.files import cache_root

    remedy = (
        "Install the CUDA toolkit that matches `torch.version.cuda`, set CUDA_HOME to it, and "
        "set MAX_JOBS=2 if the build runs out of memory. Or pass --device cpu."
    )
    # torch looks for ninja on PATH, which lacks it unless this environment was activated.
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys([*folders, sysconfig.get_path("scripts")]))
    cache_root().mkdir(parents=True, exist_ok=True)
    # gsplat deletes its own build lock, so two first imports would spoil each other's build.
    with FileLock(cache_root() / "gsplat.lock"):
        try:
            from gsplat.cuda._backend import _C
        except (ImportError, OSError, RuntimeError) as error:
            cause = str(error).strip()[-600:]
            raise UserError(f"gsplat could not be built: {cause}\n{remedy}") from error
    if _C is None:
        raise UserError(f"gsplat could not be built: nvcc was not found. {remedy}")
