"""Holds a class to the Method protocol, with messages that its author can act on."""

import importlib
import inspect
import sys
from typing import Any

import numpy as np

from mappearance.bundle import Query
from mappearance.errors import UserError
from mappearance.methods.interface import Method

CALLS = {"__init__": "setup", "train": "bundle", "render": "query"}
MAX_MEAN_OF_FLOATS = 2.0


def load_class(import_path: str) -> type[Method]:
    module_name, _, class_name = import_path.partition(":")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise UserError(
            f"Cannot import {import_path}: {error}. Put the module beside the method's YAML, or "
            f"install it for {sys.executable}."
        ) from error
    found: Any = getattr(module, class_name, None)
    if not callable(found):
        raise UserError(f"{module.__file__} has no class {class_name}. Correct `method:`.")
    for name, argument in CALLS.items():
        try:
            inspect.signature(getattr(found, name)).bind("self", argument)
        except (AttributeError, TypeError, ValueError) as error:
            raise UserError(f"{import_path} must define {name}(self, {argument}).") from error
    return found


def to_pixels(render: object, query: Query) -> np.ndarray:
    """Clamp and round to 8 bits."""
    shape = (query.camera.height, query.camera.width, 3)
    if not isinstance(render, np.ndarray):
        raise UserError(
            f"render() returned a {type(render).__name__}. Return a NumPy array of shape {shape}; "
            "for a tensor, call .detach().cpu().numpy()."
        )
    if render.shape != shape:
        raise UserError(
            f"render() returned the shape {render.shape} for query {query.id}. "
            f"Return height × width × 3, here {shape}."
        )
    if render.dtype == np.uint8:
        return render
    if render.dtype.kind != "f":
        raise UserError(f"render() returned {render.dtype}. Return uint8, or floats in [0, 1].")
    if not np.isfinite(render).all():
        raise UserError(
            f"render() returned NaN or infinity for query {query.id}. Training may have diverged: "
            "try a lower learning rate."
        )
    if render.mean(dtype=np.float64) > MAX_MEAN_OF_FLOATS:
        raise UserError(
            f"render() returned floats up to {render.max():.0f} for query {query.id}. "
            "Return uint8, or floats in [0, 1]."
        )
    return np.rint(render.astype(np.float64).clip(0, 1) * 255).astype(np.uint8)
