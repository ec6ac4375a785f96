"""The files of a COLMAP model, binary or text.

pycolmap interprets the cameras, but does not read the files: its reader cuts a name in a text
model at the first space, accepts a truncated cameras.bin, exhausts the memory on a truncated
images.bin, and always loads every observation.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pycolmap

from mappearance.conditions.names import clean_name
from mappearance.errors import UserError
from mappearance.limits import MAX_IMAGES, MAX_MODEL_BYTES, check_size
from mappearance.scene.lens import checked
from mappearance.scene.model import Lens

_FEATURE = np.dtype([("xy", "<f8", 2), ("point", "<i8")])
_MODELS = {int(id): name for name, id in pycolmap.CameraModelId.__members__.items() if int(id) >= 0}


class ModelImage(NamedTuple):
    name: str
    lens: Lens
    world_to_camera: np.ndarray
    features: np.ndarray | None
    """`xy` and `point` of those that belong to a 3D point, if they were asked for."""


def model_file(folder: Path, stem: str) -> Path:
    return folder / f"{stem}{'.bin' if (folder / 'images.bin').is_file() else '.txt'}"


def read_model(folder: Path, with_features: bool = False) -> Iterator[ModelImage]:
    cameras, path = model_file(folder, "cameras"), model_file(folder, "images")
    binary = path.suffix == ".bin"
    with _reading(cameras) as data:
        lenses = dict((_binary_cameras if binary else _text_cameras)(data))
    with _reading(path) as data:
        names = set()
        for name, camera, pose, features in (_binary_images if binary else _text_images)(data):
            if camera not in lenses:
                raise ValueError(f"{name} has camera {camera}, which {cameras.name} lacks")
            if name in names:
                raise ValueError(f"{name} has two poses")
            names.add(name)
            if len(names) > MAX_IMAGES:
                raise UserError(f"{path} has over {MAX_IMAGES:,} images, the limit for one scene.")
            seen = _features(data[features], binary) if with_features else None
            yield ModelImage(clean_name(name), lenses[camera], _matrix(name, pose), seen)


def read_points(folder: Path) -> np.ndarray:
    path = model_file(folder, "points3D")
    points: list[tuple] = []
    if path.is_file() and path.stat().st_size:
        with _reading(path) as data:
            if path.suffix == ".bin":
                for _ in _records(data):
                    *position, track_length = _unpack(data, "<8x3d11xQ")
                    data.seek(8 * track_length, 1)
                    points.append(tuple(position))
            else:
                for fields in map(str.split, _lines(data)):
                    if len(fields) < 8 or len(fields) % 2:
                        raise ValueError(f"the line of point {fields[0]} is incomplete")
                    points.append(tuple(map(float, fields[1:4])))
    return np.array(points).reshape(-1, 3)


@contextmanager
def _reading(path: Path) -> Iterator[mmap.mmap]:
    try:
        with (
            check_size(path, MAX_MODEL_BYTES).open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            yield data
    except (OSError, ValueError, OverflowError, struct.error) as error:
        cut = isinstance(error, struct.error | OverflowError) or "out of range" in str(error)
        raise UserError(
            f"Cannot read {path}: {'it is cut short or damaged' if cut else error}. "
            "Restore the COLMAP model or export it again."
        ) from error


def _matrix(name: str, pose: tuple[float, ...]) -> np.ndarray:
    w, x, y, z, *translation = pose
    if not (np.isfinite(pose).all() and 0.5 < (length := np.linalg.norm(pose[:4])) < 2):
        raise ValueError(f"the pose of {name} is not a rotation and a position")
    matrix = np.eye(4)
    matrix[:3, :3] = pycolmap.Rotation3d(np.array([x, y, z, w]) / length).matrix()
    matrix[:3, 3] = translation
    return matrix


def _features(raw: bytes, binary: bool) -> np.ndarray:
    if binary:
        features = np.frombuffer(raw, _FEATURE)
    else:
        numbers = np.array(raw.split(), np.float64).reshape(-1, 3)
        features = np.empty(len(numbers), _FEATURE)
        features["xy"], features["point"] = numbers[:, :2], numbers[:, 2]
    return features[features["point"] >= 0]


def _unpack(data: mmap.mmap, layout: str) -> tuple:
    return struct.unpack(layout, data.read(struct.calcsize(layout)))


def _records(data: mmap.mmap) -> Iterator[int]:
    yield from range(*_unpack(data, "<Q"))
    if data.tell() != len(data):
        raise ValueError("it is longer than its own count of records says")


def _binary_cameras(data: mmap.mmap) -> Iterator[tuple[int, Lens]]:
    for _ in _records(data):
        number, model, width, height = _unpack(data, "<IiQQ")
        if model not in _MODELS:
            raise ValueError(f"camera {number} has the unknown model {model}")
        count = len(pycolmap.Camera.create_from_model_name(0, _MODELS[model], 1, 1, 1).params)
        yield number, checked(_MODELS[model], width, height, _unpack(data, f"<{count}d"))


def _binary_images(data: mmap.mmap) -> Iterator[tuple[str, int, tuple[float, ...], slice]]:
    for _ in _records(data):
        *pose, camera = _unpack(data, "<4x7dI")
        (name,) = _unpack(data, f"{data.find(bytes(1)) - data.tell()}sx")
        (count,) = _unpack(data, "<Q")
        start = data.tell()
        data.seek(count * _FEATURE.itemsize, 1)
        yield name.decode(), camera, tuple(pose), slice(start, data.tell())


def _lines(data: mmap.mmap) -> Iterator[str]:
    for raw in iter(data.readline, b""):
        if (line := raw.decode("utf-8-sig").strip()) and line[0] != "#":
            yield line


def _text_cameras(data: mmap.mmap) -> Iterator[tuple[int, Lens]]:
    for line in _lines(data):
        number, model, width, height, *params = line.split()
        yield int(number), checked(model, float(width), float(height), tuple(map(float, params)))


def _text_images(data: mmap.mmap) -> Iterator[tuple[str, int, tuple[float, ...], slice]]:
    for line in _lines(data):
        fields = line.split(maxsplit=9)
        start, features = data.tell(), data.readline()
        if len(fields) < 10 or len(features.split()) % 3:
            raise ValueError(f"the two lines of image {fields[0]} are incomplete")
        yield fields[9], int(fields[8]), tuple(map(float, fields[1:8])), slice(start, data.tell())
