"""Reads a bundle: all that a method is given. Its files are described in docs/bundle.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from PIL import Image

from mappearance.camera import Camera
from mappearance.errors import UserError
from mappearance.files import read_json

FORMAT = 1

Metadata = Mapping[str, Any]
"""The protocol's fields, where known: `timestamp` (ISO 8601, with the local offset), `latitude`,
`longitude`, `height`, `sun_azimuth` (degrees clockwise from north), `sun_elevation`, `device`,
`exposure` and each label. A value that is unknown or withheld is absent."""


@dataclass(frozen=True)
class Query:
    """A view to predict."""

    id: str
    camera: Camera
    metadata: Metadata


@dataclass(frozen=True)
class TrainingView:
    camera: Camera
    metadata: Metadata
    session: str
    image_path: Path
    mask_path: Path | None

    def pixels(self) -> np.ndarray:
        """Height × width × 3, uint8 sRGB."""
        return self._decode(self.image_path, "RGB")

    def mask(self) -> np.ndarray | None:
        """Height × width; False marks a pixel to ignore."""
        return self._decode(self.mask_path, "L") > 127 if self.mask_path else None

    def _decode(self, path: Path, mode: str) -> np.ndarray:
        try:
            with Image.open(path, formats=["PNG"]) as image:
                if image.size != (self.camera.width, self.camera.height):
                    raise ValueError("its size is not its camera's")
                return np.array(image.convert(mode))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise UserError(f"Cannot read {path}: {error}. Make the bundle again.") from error


@dataclass(frozen=True)
class Bundle:
    root: Path
    fields: tuple[str, ...]
    """The metadata that a query may carry."""
    labels: tuple[str, ...]
    """Those of the fields that are label axes, such as `season` or a user's own."""
    train: tuple[TrainingView, ...]
    queries: tuple[Query, ...]

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Positions (N × 3, float32) and colours (N × 3, uint8) from training photographs alone."""
        path = self.root / "points.safetensors"
        try:
            points = safetensors.numpy.load_file(path)
            return points["positions"], points["colours"]
        except (OSError, KeyError, safetensors.SafetensorError) as error:
            raise UserError(f"Cannot read {path}: {error}. Make the bundle again.") from error


def read_bundle(root: Path) -> Bundle:
    root = root.resolve()
    path = root / "bundle.json"
    if not path.is_file():
        raise UserError(f"{root} has no bundle.json. Give the bundle/ that `mappear split` wrote.")
    index = read_json(path, FORMAT)

    def inside(name: str) -> Path:
        if not (root / name).resolve().is_relative_to(root):
            raise ValueError(f"{name} lies outside the bundle")
        return root / name

    def query_id(text: str) -> str:
        if not text.isalnum():  # it becomes a file name
            raise ValueError(f"{text!r} is no query id")
        return text

    try:
        train = tuple(
            TrainingView(
                Camera.from_json(view["camera"]),
                dict(view["metadata"]),
                view["session"],
                inside(view["image"]),
                inside(view["mask"]) if view.get("mask") else None,
            )
            for view in index["train"]
        )
        queries = tuple(
            Query(query_id(view["id"]), Camera.from_json(view["camera"]), dict(view["metadata"]))
            for view in index["queries"]
        )
        return Bundle(root, tuple(index["fields"]), tuple(index["labels"]), train, queries)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is damaged ({error!r}). Make the bundle again.") from error
