"""Photographs as methods and metrics see them: undistorted, resized, and cached by content."""

import io
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mappearance.camera import Camera
from mappearance.errors import UserError
from mappearance.faults import Faults
from mappearance.files import atomic, cache_root, digest, file_digest, read_json, write_json
from mappearance.progress import track
from mappearance.scene import images
from mappearance.scene.lens import is_pinhole, pinhole, project
from mappearance.scene.model import Lens, Photo

CACHE_FORMAT = 1
WORKERS = min(os.cpu_count() or 1, 16)  # each holds one decoded photograph
THUMBNAIL = (32, 32)

Size = tuple[int, int]


@dataclass(frozen=True)
class Sizing:
    max_side: int
    """The cap on the long side. A photograph is never enlarged."""
    downscale: int | None = None
    """A factor to use instead of the cap."""


@dataclass(frozen=True)
class Prepared:
    name: str
    camera: Camera
    image_path: Path
    """A PNG without metadata, in the cache."""
    mask_path: Path | None
    digest: str
    """Of the decoded pixels and mask."""

    def pixels(self) -> np.ndarray:
        """Height × width × 3, uint8."""
        return images.decode(self.image_path)[0].copy()

    def mask(self) -> np.ndarray | None:
        """Height × width; False marks a pixel to ignore."""
        return images.decode(self.mask_path)[0][..., 0] > 127 if self.mask_path else None

    def thumbnail(self) -> np.ndarray:
        """32 × 32 × 3 of the photograph as it is stored, before undistortion and masks."""
        return images.decode(self.image_path.with_suffix(".thumbnail.png"))[0]


def same_shape(a: Size, b: Size) -> bool:
    """Whether one could be the other, resized and rounded to whole pixels."""
    small, large = sorted((a, b))
    return abs(small[0] * large[1] - small[1] * large[0]) < sum(large)


def grid_of(photo: Photo, image: Image.Image) -> tuple[Size, int]:
    """The file's size on the grid that its pose refers to, and the orientation that leads there."""
    size, stated = images.stored_size(image), (photo.lens.width, photo.lens.height)
    if same_shape(size, stated):
        return size, 1
    if (orientation := images.orientation_of(image)) > 4 and same_shape(size[::-1], stated):
        return size[::-1], orientation
    raise UserError(
        f"{photo.path} is {size[0]}×{size[1]}, and its camera is {stated[0]}×{stated[1]}: another "
        "aspect ratio. Use the photographs that the poses were solved for, uncropped and unturned."
    )


def mask_orientation(photo: Photo, size: Size, orientation: int) -> int:
    """The turn that a mask of this size needs: none, or the same as its photograph."""
    stated = photo.lens.width, photo.lens.height
    if same_shape(size, stated):
        return 1
    if orientation > 4 and same_shape(size[::-1], stated):
        return orientation
    raise UserError(f"{photo.mask_path} has another aspect ratio than {photo.path}. Make it again.")


def camera_of(photo: Photo, sizing: Sizing) -> Camera:
    """The undistorted, resized camera, in the scene's frame. Reads only the file's header."""
    with images.opened(photo.path) as image:
        size, _ = grid_of(photo, image)
    if sizing.downscale is None:
        factor = max(1, max(size) / sizing.max_side)
    elif (factor := sizing.downscale / photo.reduction) < 1:
        raise UserError(
            f"{photo.path} is already reduced by {photo.reduction}. "
            f"Give --downscale {photo.reduction} or more."
        )
    try:
        intrinsics = pinhole(photo.lens)
    except ValueError as error:
        raise UserError(f"{photo.path}: {error}. Solve its pose again.") from error
    camera = Camera(photo.lens.width, photo.lens.height, *intrinsics, photo.world_to_camera)
    return camera.resized(*(max(1, int(side / factor + 0.5)) for side in size))


def prepare(photos: Sequence[Photo], sizing: Sizing) -> list[Prepared]:
    """Decode each photograph once, in parallel. No pixels stay in memory."""
    faults = Faults()
    prepared = []
    pool = ThreadPoolExecutor(WORKERS)
    try:
        pending = [pool.submit(_prepare, photo, sizing) for photo in photos]
        for future in track(pending, "Preparing photographs"):
            with faults.collecting():
                prepared.append(future.result())
    finally:
        pool.shutdown(cancel_futures=True)
    faults.raise_errors()
    return prepared


def _prepare(photo: Photo, sizing: Sizing) -> Prepared:
    camera = camera_of(photo, sizing)
    sources = [file_digest(path) for path in (photo.path, photo.mask_path) if path]
    key = digest([CACHE_FORMAT, sources, astuple(photo.lens), camera.width, camera.height])
    index = cache_root() / "images" / key[:2] / f"{key}.json"
    entry = _intact_entry(index) or _write_entry(index, photo, (camera.width, camera.height))
    mask_path = index.with_suffix(".mask.png") if ".mask.png" in entry["files"] else None
    return Prepared(photo.name, camera, index.with_suffix(".png"), mask_path, entry["digest"])


def _intact_entry(index: Path) -> dict | None:
    with suppress(UserError, OSError, KeyError):
        entry = read_json(index, CACHE_FORMAT)
        if all(file_digest(index.with_suffix(s)) == d for s, d in entry["files"].items()):
            return entry
    return None


def _write_entry(index: Path, photo: Photo, size: Size) -> dict:
    stored, opaque = images.decode(photo.path)
    with images.opened(photo.path) as image:
        _, orientation = grid_of(photo, image)
    pixels = _resample(images.orient(stored, orientation), photo.lens, size, cv2.INTER_CUBIC)
    thumbnail = Image.fromarray(stored).resize(THUMBNAIL, Image.Resampling.BOX)
    pictures = {".png": Image.fromarray(pixels), ".thumbnail.png": thumbnail}
    content = sha256(repr(size).encode() + pixels.tobytes())
    if not (keep := _mask(photo, opaque, orientation, size)).all():
        pictures[".mask.png"] = Image.fromarray(keep.astype(np.uint8) * 255)
        content.update(keep.tobytes())

    files = {}
    for suffix, picture in pictures.items():
        picture.save(encoded := io.BytesIO(), "PNG", compress_level=1)
        with atomic(index.with_suffix(suffix)) as scratch:
            scratch.write_bytes(encoded.getvalue())
        files[suffix] = sha256(encoded.getvalue()).hexdigest()
    entry = {"format": CACHE_FORMAT, "digest": content.hexdigest(), "files": files}
    write_json(index, entry)
    return entry


def _mask(photo: Photo, opaque: np.ndarray | None, orientation: int, size: Size) -> np.ndarray:
    masks = [] if opaque is None else [images.orient(opaque, orientation)]
    if photo.mask_path:
        colour, painted = images.decode(photo.mask_path)
        level = colour.max(axis=2) * (True if painted is None else painted)
        mask = level > level.max() // 2  # masks come as 0 and 1, as 0 and 255, and as JPEG
        masks.append(images.orient(mask, mask_orientation(photo, mask.shape[::-1], orientation)))
    keep = np.ones(size[::-1], bool)
    for mask in masks:  # a pixel counts only if no ignored pixel went into it
        keep &= _resample(mask.astype(np.float32), photo.lens, size, cv2.INTER_LINEAR) > 0.999
    if not keep.any():
        raise UserError(
            f"{photo.mask_path or photo.path} masks every pixel. White is kept and black ignored: "
            "mend the mask, or remove the image."
        )
    return keep


def _resample(pixels: np.ndarray, lens: Lens, size: Size, interpolation: int) -> np.ndarray:
    pixels = np.ascontiguousarray(pixels)
    if not is_pinhole(lens):
        # At up to twice the final size: sharp, without aliasing, and cheap for a 4K frame.
        working = min(pixels.shape[1], 2 * size[0]), min(pixels.shape[0], 2 * size[1])
        pixels = cv2.resize(pixels, working, interpolation=cv2.INTER_AREA)
        x, y = _sources(lens, working)
        pixels = cv2.remap(pixels, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


@lru_cache(maxsize=4)
def _sources(lens: Lens, size: Size) -> np.ndarray:
    """2 × height × width: where each undistorted pixel lies in the photograph, for OpenCV."""
    fx, fy, cx, cy = pinhole(lens)
    scale = np.array([lens.width, lens.height]) / size
    xy = (np.indices(size).T.reshape(-1, 2) + 0.5) * scale
    sources = project(lens, (xy - (cx, cy)) / (fx, fy)) / scale - 0.5
    return np.ascontiguousarray(sources.T.reshape(2, size[1], size[0]), np.float32)
