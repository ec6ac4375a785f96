"""A job's renders/ folder, read only through the hashes taken before scoring."""

import hashlib
import io
from pathlib import Path

import numpy as np
from PIL import Image

from mappearance.errors import UserError


def render_path(job_folder: Path, query: str) -> Path:
    return job_folder / "renders" / f"{query}.png"


def read_render(job_folder: Path, query: str, sha256: str) -> np.ndarray:
    path = render_path(job_folder, query)
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise UserError(
            f"{path} is missing or has changed since it was rendered. "
            f"Restore it, or delete {job_folder} and run the command again."
        )
    with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
        return np.array(image.convert("RGB"))
