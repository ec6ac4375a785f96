"""NeRF-OSR: for each split, the folders rgb, mask, pose and intrinsics."""

import re
from pathlib import Path

import numpy as np

from mappearance.errors import UserError
from mappearance.faults import Faults
from mappearance.limits import MIB, check_size
from mappearance.scene.images import list_files, opened, stored_size
from mappearance.scene.layouts.reading import Pose, Reading, inverted, match_masks
from mappearance.scene.lens import checked

_SPLITS = {"train": "train", "validation": "val", "test": "test"}
_VISIT = re.compile(r"\d\d-\d\d_\d\d_\d\d(?=_)")  # day, month, hour and minute


def find_splits(root: Path) -> list[Path]:
    folders = (base / split for base in (root, root / "final") for split in _SPLITS)
    return [
        folder for folder in folders if (folder / "rgb").is_dir() and (folder / "pose").is_dir()
    ]


def read(root: Path, faults: Faults) -> Reading:
    reading = Reading({})
    for folder in find_splits(root):
        files = list_files(folder / "rgb")
        masks = match_masks(files, folder / "mask", faults)
        for file, path in files.items():
            name = f"{folder.name}/{file}"
            reading.files[name], reading.own_split[name] = path, _SPLITS[folder.name]
            if file in masks:
                reading.masks[name] = masks[file]
            if visit := _VISIT.match(file):
                reading.stated[name] = {"session": visit[0]}
            with faults.collecting():
                if (folder / "pose" / f"{path.stem}.txt").is_file():
                    reading.poses[name] = _pose(folder, path)
    return reading


def _pose(folder: Path, photograph: Path) -> Pose:
    with opened(photograph) as image:
        size = stored_size(image)
    try:
        path = folder / "intrinsics" / f"{photograph.stem}.txt"
        k = _matrix(path)
        lens = checked("PINHOLE", *size, (k[0, 0], k[1, 1], k[0, 2], k[1, 2]))
        path = folder / "pose" / path.name
        return lens, inverted(_matrix(path))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. It must hold a 4×4 matrix.") from error


def _matrix(path: Path) -> np.ndarray:
    return np.array(check_size(path, MIB).read_bytes().split(), np.float64).reshape(4, 4)
