"""One scene from several whose models already share a frame."""

import copy
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pycolmap

from mappearance import files
from mappearance.capture.manifest import Manifest, write_manifest
from mappearance.capture.metadata import Row, write_rows
from mappearance.capture.shots import Shot, shots_of
from mappearance.conditions.table import SUN
from mappearance.errors import UserError
from mappearance.progress import track
from mappearance.scene.layouts.colmap import find_models
from mappearance.scene.load import FORMAT, Survey, survey

_WORKED_OUT = {"derived", "site", "poses", "folder"}
"""Sources of values that the merged scene works out afresh."""


@dataclass(frozen=True)
class Building:
    name: str
    survey: Survey
    shots: list[Shot]
    model: pycolmap.Reconstruction
    names: dict[str, str]
    """From each image's name here to its name in the merged scene."""


def largest_model(folders: Sequence[Path]) -> pycolmap.Reconstruction:
    try:
        return max(map(pycolmap.Reconstruction, folders), key=lambda model: model.num_reg_images())
    except (ValueError, RuntimeError, IndexError) as error:
        raise UserError(
            f"Cannot read the model in {folders[0]}: {error}. Make it again."
        ) from error


def read_buildings(roots: Sequence[Path]) -> list[Building]:
    """An image that several buildings hold gets one name; different images get different ones."""
    if not roots or len({root.name for root in roots}) < len(roots):
        raise UserError("Give scenes whose folders have different names: they name the buildings.")
    buildings, contents = [], defaultdict(set)
    for root in roots:
        if not (models := find_models(root)):
            raise UserError(f"{root} has no COLMAP model. Run `mappear register` on it first.")
        found = survey(root)
        found.faults.raise_errors()
        buildings.append(Building(root.name, found, shots_of(found), largest_model(models), {}))
        for shot in buildings[-1].shots:
            contents[shot.name].add(files.file_digest(shot.path))
    for building in buildings:
        for shot in building.shots:
            clash = len(contents[shot.name]) > 1
            building.names[shot.name] = f"{building.name}/{shot.name}" if clash else shot.name
    return buildings


def write_merged(buildings: Sequence[Building], out: Path, in_metres: bool) -> None:
    model, rows, manifest = pycolmap.Reconstruction(), {}, Manifest()
    for building in buildings:
        _add_model(model, building)
        for shot in track(building.shots, f"Copying {building.name}"):
            if (name := building.names[shot.name]) in rows:
                continue
            rows[name] = _row(building, shot.name)
            if shot.focal_35mm:
                manifest.focal_35mm[name] = shot.focal_35mm
            _copy(shot.path, out / "images" / name)
            if shot.mask_path:
                _copy(shot.mask_path, out / "masks" / f"{name}{shot.mask_path.suffix}")
    (out / "sparse" / "0").mkdir(parents=True)
    model.write(out / "sparse" / "0")
    write_rows(out, rows.values())
    write_manifest(out, manifest)
    synthetic = any(building.survey.scene.synthetic for building in buildings)
    about = {"format": FORMAT, "metric": in_metres, "synthetic": synthetic}
    files.write_json(out / "scene.json", about)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _row(building: Building, name: str) -> Row:
    facts = building.survey.facts
    row: Row = {"image": building.names[name], "building": building.name}
    for column in (column for column in facts.columns if column not in SUN):
        if name in facts[column] and facts.sources[column][name] not in _WORKED_OUT:
            value = facts[column][name]
            row[column] = value.isoformat() if isinstance(value, datetime) else value
    if "sequence" in row and row["image"] != name:
        row["sequence"] = f"{building.name}/{row['sequence']}"
    return row


def _add_model(merged: pycolmap.Reconstruction, building: Building) -> None:
    """An image that is there already keeps its first pose."""
    taken = {image.name for image in merged.images.values()}
    cameras, images = {}, {}
    for image_id, image in sorted(building.model.images.items()):
        name = building.names.get(image.name)
        if name is None or name in taken or not image.has_pose:
            continue
        if image.camera_id not in cameras:
            cameras[image.camera_id] = merged.num_cameras() + 1
            camera = copy.copy(image.camera)
            camera.camera_id = cameras[image.camera_id]
            merged.add_camera_with_trivial_rig(camera)
        images[image_id] = merged.num_images() + 1
        points = pycolmap.Point2DList([pycolmap.Point2D(point.xy) for point in image.points2D])
        added = pycolmap.Image(name, points, cameras[image.camera_id], images[image_id])
        merged.add_image_with_trivial_frame(added, image.cam_from_world())
    for _, point in sorted(building.model.points3D.items()):
        seen = [
            pycolmap.TrackElement(images[element.image_id], element.point2D_idx)
            for element in point.track.elements
            if element.image_id in images
        ]
        if len(seen) >= 2:
            merged.add_point3D(point.xyz, pycolmap.Track(seen), point.color)
