"""Recognises a folder's layout."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mappearance.errors import UserError
from mappearance.faults import Faults
from mappearance.scene.layouts import colmap, nerf_osr, transforms, ultrra
from mappearance.scene.layouts.reading import Reading, image_folder, read_images


class Layout(NamedTuple):
    found_in: Callable[[Path], object]
    read: Callable[[Path, Faults], Reading]
    based_on: tuple[str, ...] = ()
    """Layouts that this one contains, and which are therefore no second choice."""


def is_dl3dv(root: Path) -> bool:
    if (inner := root / "nerfstudio").is_dir() and not image_folder(root):
        return bool(image_folder(inner) or transforms.find_lists(inner))
    # Scenes outside the benchmark have no nerfstudio/ level, and are known by their hash.
    hashed = any(re.fullmatch(r"[0-9a-f]{64}", name) for name in root.parts[-2:])
    return hashed and bool(transforms.find_lists(root))


def _is_nerfstudio(root: Path) -> bool:
    return bool(transforms.find_lists(root)) and not (root / "sparse").is_dir()


# In order of preference.
LAYOUTS = {
    "dl3dv": Layout(is_dl3dv, transforms.read_dl3dv, ("transforms", "colmap")),
    "phototourism": Layout(colmap.photo_tourism_lists, colmap.read_photo_tourism, ("colmap",)),
    "nerf-osr": Layout(nerf_osr.find_splits, nerf_osr.read),
    "ultrra": Layout(ultrra.is_ultrra, ultrra.read, ("colmap",)),
    "colmap": Layout(colmap.find_models, colmap.read),
    "transforms": Layout(transforms.find_lists, transforms.read),
    "wat": Layout(colmap.find_models, colmap.read_wat),
}
UNPOSED = "photographs"


def layouts_in(root: Path) -> list[str]:
    # WAT's files are those of any COLMAP scene, and so it is only ever asked for by name.
    found = [name for name, layout in LAYOUTS.items() if name != "wat" and layout.found_in(root)]
    if found[:2] == ["colmap", "transforms"] and _is_nerfstudio(root):
        found[:2] = "transforms", "colmap"  # colmap/ is nerfstudio's scratch folder
    return found


def read_layout(root: Path, wanted: str | None, faults: Faults) -> tuple[str, Reading]:
    found = layouts_in(root)
    if wanted is None and not found:
        return UNPOSED, read_images(root, faults)
    name = (wanted or found[0]).lower()
    if name not in LAYOUTS:
        raise UserError(f"There is no layout {wanted!r}. The layouts are {', '.join(LAYOUTS)}.")
    if not LAYOUTS[name].found_in(root):
        raise UserError(f"{root} is not laid out as {name}. Leave --layout out, to recognise it.")
    others = [other for other in found[1:] if other not in LAYOUTS[name].based_on]
    if others and wanted is None:
        faults.warn(f"{root} is read as {name}. Give --layout {others[0]} to read it as that.")
    return name, LAYOUTS[name].read(root, faults)
