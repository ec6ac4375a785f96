"""The optional packages and pretrained models that capture uses."""

import importlib
from typing import Any

import numpy as np

from mappearance.errors import UserError

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"This needs {module}: pip install 'mappear[capture]'.") from error


class Network:
    """A vision model from Hugging Face or a folder, on the GPU if there is one."""

    def __init__(self, kind: str, name: str, option: str) -> None:
        transformers = require("transformers")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model = getattr(transformers, kind).from_pretrained(name, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot load the model {name}: {error} Connect to Hugging Face once, or give "
                f"the folder of a copy with {option}."
            ) from error
        self.model = model.eval().to("cuda" if require("torch").cuda.is_available() else "cpu")

    def __call__(self, pixels: np.ndarray) -> Any:
        """Run on N×H×W×3 bytes."""
        import torch

        batch = torch.from_numpy((pixels / 255 - IMAGENET_MEAN) / IMAGENET_STD)
        with torch.inference_mode():
            return self.model(batch.permute(0, 3, 1, 2).to(self.model.device, torch.float32))
