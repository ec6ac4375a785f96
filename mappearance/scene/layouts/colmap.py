"""A COLMAP model in any of its usual places, and the data sets that are one with additions."""

from functools import partial
from pathlib import Path

import numpy as np

from mappearance.conditions.names import clean_name
from mappearance.conditions.sheet import read_sheet
from mappearance.faults import Faults
from mappearance.scene.layouts.colmap_files import ModelImage, model_file, read_model, read_points
from mappearance.scene.layouts.reading import Reading, image_folder, match_files, read_images
from mappearance.scene.model import Lens, Tracks

_PLACES = ("sparse", "colmap/sparse", "dense/sparse", "dense/0/sparse", "colmap_text")


def find_models(root: Path) -> list[Path]:
    """The models in the first place that has any."""
    for place in _PLACES:
        folders = [root / place, *sorted((root / place).glob("[!.]*/"))]
        if models := [folder for folder in folders if model_file(folder, "images").is_file()]:
            return models
    return []


def read(root: Path, faults: Faults) -> Reading:
    models = find_models(root)
    workspace = root / models[0].relative_to(root).as_posix().partition("sparse")[0]
    if workspace == root or not image_folder(workspace):
        return add_poses(read_images(root, faults), models, faults)
    # The model in dense/ belongs to the undistorted images beside it, not to those at the top.
    if (root / "masks").is_dir():
        faults.warn(f"{root / 'masks'} is not used: the images in {workspace} need their own.")
    return add_poses(read_images(workspace, faults), models, faults)


def largest_model(models: list[Path], faults: Faults) -> tuple[Path, list[ModelImage]]:
    found = {folder: list(read_model(folder)) for folder in models}
    folder = max(found, key=lambda folder: len(found[folder]))
    if len(found) > 1:
        sizes = (f"{model}: {len(images):,} images" for model, images in found.items())
        faults.warn(f"There are several COLMAP models, and the largest, {folder}, is read.", *sizes)
    return folder, found[folder]


def add_poses(reading: Reading, models: list[Path], faults: Faults) -> Reading:
    folder, images = largest_model(models, faults)
    names = match_files((image.name for image in images), reading.files, folder, faults)
    reading.poses = {
        names[image.name]: (image.lens, image.world_to_camera)
        for image in images
        if image.name in names
    }
    lenses = {name: lens for name, (lens, _) in reading.poses.items()}
    reading.read_tracks = partial(read_tracks, folder, lenses)
    reading.read_points = partial(read_points, folder)
    return reading


def read_tracks(folder: Path, lenses: dict[str, Lens]) -> Tracks | None:
    """The model's observations in the given images, at the size of the given lenses."""
    images = list(read_model(folder, with_features=True))
    files = match_files((image.name for image in images), lenses, folder, Faults())
    names, points, xy = [], [], []
    for image in sorted(images, key=lambda image: files.get(image.name, "")):
        if image.name in files and image.features is not None and len(image.features):
            lens = lenses[files[image.name]]
            scale = lens.width / image.lens.width, lens.height / image.lens.height
            names.append(files[image.name])
            points.append(image.features["point"])
            xy.append(image.features["xy"] * scale)
    if not names:
        return None
    photo = np.repeat(np.arange(len(names)), [len(seen) for seen in points])
    return Tracks(np.concatenate(points), photo, np.concatenate(xy), tuple(names))


def read_wat(root: Path, faults: Faults) -> Reading:
    """World Across Time: a folder of images for each session."""
    reading = read(root, faults)
    reading.stated = {
        name: {"session": name.split("/")[0]} for name in reading.files if "/" in name
    }
    return reading


def photo_tourism_lists(root: Path) -> list[Path]:
    if not (root / "dense" / "sparse").is_dir():
        return []
    return [path for path in sorted(root.glob("[!.]*.tsv")) if path.stem.lower() != "metadata"]


def read_photo_tourism(root: Path, faults: Faults) -> Reading:
    reading = read(root, faults)
    for path in photo_tourism_lists(root):
        # The list's ids are not the model's: only the file name joins them.
        splits = {
            clean_name(row["filename"]): row.get("split", "").lower()
            for row in read_sheet(path, ["filename"]).records()
            if row.get("id", "").lower() not in ("", "nan")
        }
        for name, split in splits.items():
            if name in reading.files and split in ("train", "val", "test"):
                reading.own_split[name] = split
            else:
                faults.warn(f"Rows of {path} have no image, or no train, val or test.", name)
    return reading
