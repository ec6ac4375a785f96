"""What every layout's reader returns, and the steps that they share."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mappearance.conditions.names import NameIndex
from mappearance.faults import Faults
from mappearance.scene.images import list_files
from mappearance.scene.model import Lens, Tracks

Pose = tuple[Lens, np.ndarray]
"""A lens, and world to camera in OpenCV axes."""


@dataclass
class Reading:
    files: dict[str, Path]
    """Every image, posed or not, by name."""
    poses: dict[str, Pose] = field(default_factory=dict)
    masks: dict[str, Path] = field(default_factory=dict)
    reduction: int = 1
    own_split: dict[str, str] = field(default_factory=dict)
    stated: dict[str, dict[str, object]] = field(default_factory=dict)
    """Conditions that the layout's own files give, by image and column."""
    metric: bool = False
    """Known to be in metres, with +z up."""
    read_tracks: Callable[[], Tracks | None] = lambda: None
    read_points: Callable[[], np.ndarray] = lambda: np.empty((0, 3))
    """The model's own points. They give the level of the ground, and never reach a method."""


def image_folder(root: Path, prefer: int = 1) -> tuple[Path, int] | None:
    """`images` or `images_N`, and its N: the preferred one, or else the largest images."""
    folders = {
        int(match[1] or 1): folder
        for folder in root.glob("images*/")
        if (match := re.fullmatch(r"images(?:_([1-9]\d*))?", folder.name)) and any(folder.iterdir())
    }
    if not folders:
        return None
    reduction = prefer if prefer in folders else min(folders)
    return folders[reduction], reduction


def read_images(root: Path, faults: Faults, prefer: int = 1) -> Reading:
    """The photographs under images/, or else under the folder itself, with their masks."""
    folder, reduction = image_folder(root, prefer) or (root, 1)
    files = list_files(folder)
    if folder == root:
        files = {name: path for name, path in files.items() if not name.startswith("masks/")}
    reduced = root / f"masks_{reduction}"
    masks = match_masks(files, reduced if reduced.is_dir() else root / "masks", faults)
    return Reading(files, masks=masks, reduction=reduction)


def match_masks(names: Iterable[str], folder: Path, faults: Faults) -> dict[str, Path]:
    """The mask of `a.jpg` is `a.jpg.png`, `a.jpg` or `a.png`."""
    files = list_files(folder)
    index = NameIndex(names)
    masks: dict[str, Path] = {}
    # Longer names come later, and so `a.jpg.png` wins.
    for mask in sorted(files, key=len):
        owners = index.find(mask) or index.find(mask.rpartition(".")[0])
        masks |= dict.fromkeys(owners, files[mask])
        if not owners:
            faults.warn(f"Masks in {folder} match no image, and are not used.", mask)
    return masks


def match_files(
    posed: Iterable[str], files: Iterable[str], source: Path, faults: Faults
) -> dict[str, str]:
    """The file for each name that a model poses. Case and extension may have changed since."""
    posed, index = list(posed), NameIndex(files)
    exact = index.names.intersection(posed)
    matches = {name: name for name in posed if name in exact}
    taken = set(exact)
    missing = []
    for name in sorted(set(posed) - exact):
        found = [file for file in index.find(name) if file not in exact]
        if len(found) == 1 and found[0] not in taken:
            matches[name] = found[0]
            taken.add(found[0])
        else:
            missing.append(name)
    if missing:
        count = f"{len(missing):,} of the {len(posed):,} poses in {source}"
        faults.warn(f"{count} have no image file, and are left out.", *missing)
    return matches


def inverted(camera_to_world: np.ndarray) -> np.ndarray:
    """World to camera, from 3×4 or 4×4. A uniform scale, as Blender can leave, is dropped."""
    if camera_to_world.shape not in ((3, 4), (4, 4)) or not np.isfinite(camera_to_world).all():
        raise ValueError("a pose is not a 4×4 matrix of finite numbers")
    left, scales, right = np.linalg.svd(camera_to_world[:3, :3])
    if scales[2] <= 0.99 * scales[0] or np.linalg.det(left @ right) < 0:
        raise ValueError("a pose is sheared or mirrored, not a rotation")
    pose = np.eye(4)
    pose[:3, :3] = (left @ right).T
    pose[:3, 3] = -pose[:3, :3] @ camera_to_world[:3, 3]
    return pose
