"""Image files: finding them, reading their headers, and decoding them as they are stored."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from mappearance.conditions.names import clean_name
from mappearance.errors import UserError
from mappearance.limits import MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS, MAX_IMAGES, check_size

pillow_heif.register_heif_opener()

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic", ".heif", ".webp", ".bmp", ".ppm"}
# Only these decoders ever see a file: some of Pillow's others start outside programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "HEIF", "WEBP", "BMP", "PPM")


def list_files(folder: Path, suffixes: set[str] = SUFFIXES) -> dict[str, Path]:
    """By name under `folder`, in code-point order. Links are followed, hidden files left out."""
    found = {}
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = [f for f in folders if f[0] != "." and not _leads_back(here / f)]
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        for file in files:
            if file[0] != "." and file[file.rfind(".") :].lower() in suffixes:
                found[clean_name(prefix + file)] = here / file
        if len(found) > MAX_IMAGES:
            raise UserError(f"{folder} has over {MAX_IMAGES:,} images, the limit for one scene.")
    return dict(sorted(found.items()))


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(
        above.resolve().is_relative_to(folder.resolve()) for above in folder.parents
    )


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The image, with only its header read so far. Any damage is reported with its name."""
    try:
        with Image.open(check_size(path, MAX_IMAGE_BYTES), formats=_FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise UserError(
            f"{path} has over {MAX_IMAGE_PIXELS // 10**6} million pixels, the limit. Resize it."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UserError(f"Cannot read {path}: {error}. Restore or remove it.") from error


def stored_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if _turned_by_decoder(image) > 4 else image.size


def decode(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """8-bit RGB on the stored grid, whatever EXIF says; and where it is opaque, if it has alpha."""
    with opened(path) as image:
        turned = _turned_by_decoder(image)
        if image.mode == "F":
            raise ValueError("it holds floating-point pixels, whose range is not defined")
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255
            grey = np.round(np.clip(np.asarray(image), 0, 65535) / 257).astype(np.uint8)
            pixels = np.dstack([grey] * 3)
        else:
            pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    pixels = orient(pixels, {6: 8, 8: 6}.get(turned, turned))
    opaque = pixels[..., 3] > 127 if pixels.shape[2] == 4 else None
    return np.ascontiguousarray(pixels[..., :3]), opaque


def orient(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn stored pixels upright, by their EXIF orientation."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::rows, ::columns]


def orientation_of(image: Image.Image) -> int:
    # The base method, since the one for PNG decodes the whole picture.
    tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    found: Any = image.info.get("original_orientation") or tag
    return found if found in range(1, 9) else 1


def _turned_by_decoder(image: Image.Image) -> int:
    return orientation_of(image) if image.format in ("TIFF", "HEIF") else 1
