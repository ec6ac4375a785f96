"""A descriptor of each whole image, by which views of the same place are found."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from mappearance import files
from mappearance.capture.extras import Network
from mappearance.capture.shots import Shot
from mappearance.progress import track

SIDE = 154
"""Eleven of DINOv2's patches."""
BATCH = 16


def describe(shots: Sequence[Shot], model: str, folder: Path) -> np.ndarray:
    """N×D unit vectors. Each is kept under `folder`, by the content of its image."""
    paths = [folder / f"{files.digest([model, SIDE, shot.digest])}.npy" for shot in shots]
    missing = [(shot, path) for shot, path in zip(shots, paths, strict=True) if not path.exists()]
    if missing:
        network = Network("AutoModel", model, "--retrieval-model")
        for start in track(range(0, len(missing), BATCH), "Describing images"):
            batch = missing[start : start + BATCH]
            small = [Image.fromarray(shot.read()[0]).resize((SIDE, SIDE)) for shot, _ in batch]
            vectors = network(np.array(small)).pooler_output.cpu().numpy()
            for (_, path), vector in zip(batch, vectors, strict=True):
                with files.atomic(path) as scratch:
                    np.save(scratch, vector / np.linalg.norm(vector))
    return np.stack([np.load(path) for path in paths])
