"""A checkpoint: named tensors and a step count, in safetensors, the same on every device."""

from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from mappearance.errors import UserError
from mappearance.files import atomic, check_format

FORMAT = 1
NAME = "checkpoint.safetensors"


def save(path: Path, tensors: Mapping[str, Tensor], step: int) -> None:
    copies = {name: tensor.detach().cpu().clone() for name, tensor in tensors.items()}
    content = safetensors.torch.save(copies, {"format": str(FORMAT), "step": str(step)})
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def load(path: Path, device: str) -> tuple[dict[str, Tensor], int]:
    try:
        with safetensors.safe_open(path, "pt") as stored:
            header, names = stored.metadata(), stored.keys()
            check_format(path, int(header["format"]), FORMAT)
            tensors = {name: stored.get_tensor(name).to(device, copy=True) for name in names}
            return tensors, int(header["step"])
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, cause: Exception) -> UserError:
    return UserError(f"Cannot read the checkpoint {path}: {cause}. Delete it to train again.")
