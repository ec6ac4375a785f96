"""transforms.json as nerfstudio, instant-ngp and Blender write it, and DL3DV, which uses it."""

import math
import posixpath
import re
from pathlib import Path
from typing import Any

import numpy as np

from mappearance.camera import OPENGL_FLIP
from mappearance.conditions.names import clean_name
from mappearance.errors import UserError
from mappearance.faults import Faults
from mappearance.files import read_json
from mappearance.limits import MAX_JSON_BYTES, check_size
from mappearance.scene.images import list_files, opened, stored_size
from mappearance.scene.layouts import colmap
from mappearance.scene.layouts.reading import (
    Reading,
    image_folder,
    inverted,
    match_files,
    match_masks,
    read_images,
)
from mappearance.scene.lens import checked
from mappearance.scene.model import Lens

DL3DV_FACTOR = 4
_SPLITS = ("train", "val", "test")
_UNDER_IMAGES = re.compile(r"^(?:.*?/)??images(?:_\d+)?/")


def find_lists(root: Path) -> dict[Path, str | None]:
    """Each file of frames, and the split that its name gives."""
    if (root / "transforms_train.json").is_file():
        return {path: s for s in _SPLITS if (path := root / f"transforms_{s}.json").is_file()}
    return dict.fromkeys(root.glob("transforms.json"))


def read_dl3dv(root: Path, faults: Faults) -> Reading:
    folder = root if find_lists(root) else root / "nerfstudio"
    if not find_lists(folder):
        return read_images(folder, faults, DL3DV_FACTOR)
    return read(folder, faults, DL3DV_FACTOR)


def read(root: Path, faults: Faults, prefer: int = 1) -> Reading:
    frames = [frame for path, split in find_lists(root).items() for frame in _frames(path, split)]
    if image_folder(root) and all(_UNDER_IMAGES.match(frame["path"]) for frame in frames):
        reading = read_images(root, faults, prefer)
        for frame in frames:
            frame["path"] = _UNDER_IMAGES.sub("", frame["path"])
    else:
        reading = _read_beside(root, {frame["path"] for frame in frames})

    source = next(iter(find_lists(root)))
    names = match_files({frame["path"] for frame in frames}, reading.files, source, faults)
    for frame in frames:
        if name := names.get(frame["path"]):
            try:
                _add_frame(reading, name, frame)
            except (ValueError, TypeError, ZeroDivisionError, OverflowError) as error:
                faults.error(f"{frame['source']}: {error}. Export it again.", name)
    if not image_folder(root):  # depth maps and the like lie beside the frames
        reading.files = {name: reading.files[name] for name in sorted(names.values())}
    if models := colmap.find_models(root):
        # Observations are in pixels, so they hold in any world frame.
        lenses = {name: lens for name, (lens, _) in reading.poses.items()}
        reading.read_tracks = lambda: colmap.read_tracks(
            colmap.largest_model(models, Faults())[0], lenses
        )
    return reading


def _frames(path: Path, split: str | None) -> list[dict[str, Any]]:
    """Each with the file's shared settings, its split and its cleaned path."""
    shared = read_json(check_size(path, MAX_JSON_BYTES))
    try:
        listed = {_path(p): s for s in _SPLITS for p in shared.pop(f"{s}_filenames", None) or ()}
        frames = [(frame, _path(frame["file_path"])) for frame in shared.pop("frames")]
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} needs a list `frames`, each with a `file_path`. Export it again."
        ) from error
    return [
        shared | frame | {"path": name, "split": listed.get(name, split), "source": path}
        for frame, name in frames
    ]


def _path(text: str) -> str:
    return posixpath.normpath(clean_name(text))


def _read_beside(root: Path, paths: set[str]) -> Reading:
    """The images in the folders that frames name, such as train/ and test/."""
    folders = {posixpath.dirname(path) for path in paths}
    files = {n: path for n, path in list_files(root).items() if posixpath.dirname(n) in folders}
    return Reading(files, masks=match_masks(files, root / "masks", Faults()))


def _add_frame(reading: Reading, name: str, frame: dict[str, Any]) -> None:
    if name in reading.poses and frame["split"] == reading.own_split.get(name):
        raise ValueError("an image has two frames")
    camera_to_world = np.array(frame.get("transform_matrix"), np.float64)
    pose = OPENGL_FLIP @ inverted(camera_to_world)
    reading.poses[name] = _lens(frame, reading.files[name]), pose
    if frame["split"]:  # an image in two lists is a test image: that list is read last
        reading.own_split[name] = frame["split"]
    if frame.get("mask_path"):
        mask = _path(str(frame["mask_path"]))
        if mask.startswith(("/", "../")) or not (frame["source"].parent / mask).is_file():
            raise ValueError("a frame's `mask_path` is not a file in the scene")
        reading.masks[name] = frame["source"].parent / mask


def _lens(frame: dict[str, Any], path: Path) -> Lens:
    if "w" in frame and "h" in frame:
        width, height = float(frame["w"]), float(frame["h"])
    else:
        with opened(path) as image:
            width, height = stored_size(image)

    def focal(axis: str, side: float) -> float | None:
        if f"fl_{axis}" in frame:
            return float(frame[f"fl_{axis}"])
        angle = frame.get(f"camera_angle_{axis}")
        return None if angle is None else side / 2 / math.tan(float(angle) / 2)

    def numbers(keys: str) -> tuple[float, ...]:
        return tuple(float(frame.get(key, 0)) for key in keys.split())

    fx, fy = focal("x", width), focal("y", height)
    if not (either := fx or fy):
        raise ValueError("a frame has neither `fl_x` nor `camera_angle_x`")
    centre = float(frame.get("cx", width / 2)), float(frame.get("cy", height / 2))
    model = "OPENCV_FISHEYE" if frame.get("is_fisheye") else frame.get("camera_model", "OPENCV")
    if model == "OPENCV_FISHEYE":
        distortion = numbers("k1 k2 k3 k4")
    elif model not in ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV"):
        raise ValueError(f"the camera model {model} is neither perspective nor OPENCV_FISHEYE")
    elif frame.get("k4") or any(frame.get("distortion_params", ())):
        raise ValueError("perspective distortion must be given as k1, k2, k3, p1 and p2 alone")
    elif frame.get("k3"):
        model, distortion = "FULL_OPENCV", (*numbers("k1 k2 p1 p2 k3"), 0, 0, 0)
    else:
        model, distortion = "OPENCV", numbers("k1 k2 p1 p2")
    return checked(model, width, height, (either, fy or either, *centre, *distortion))
