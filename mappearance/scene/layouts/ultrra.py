"""ULTRRA and WRIVA: a JSON file for each image, with a geodetic position."""

import posixpath
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from mappearance.conditions.cells import parse_times
from mappearance.conditions.names import clean_name
from mappearance.errors import UserError
from mappearance.faults import Faults
from mappearance.files import read_json
from mappearance.limits import MIB, check_size
from mappearance.scene.images import list_files
from mappearance.scene.layouts import colmap
from mappearance.scene.layouts.reading import Pose, Reading, inverted, match_files, read_images
from mappearance.scene.lens import checked

_SPLITS = {"train": "train", "input": "train", "test": "test", "reference": "test"}
_ELEVATIONS = {"ground": "ground", "airborne": "aerial"}


def is_ultrra(root: Path) -> bool:
    for folder in ("", "images", "metadata", "train", "test", "reference/metadata"):
        for path in islice((root / folder).glob("*.json"), 20):
            with suppress(UserError):
                if {"fname", "extrinsics"} <= read_json(check_size(path, MIB)).keys():
                    return True
    return False


def read(root: Path, faults: Faults) -> Reading:
    reading = read_images(root, faults)
    records = _records(root, faults)
    names = match_files(records, reading.files, root, faults)
    origin = None
    for stated_name, name in sorted(names.items()):
        path, record = records[stated_name]
        if split := _SPLITS.get(name.split("/")[0]):
            reading.own_split[name] = split
        try:
            where = record["extrinsics"]
            place = [float(where[key]) for key in ("lat", "lon", "alt")]
            if not (abs(place[0]) <= 90 and abs(place[1]) <= 180):
                raise ValueError(f"{place} is no place on Earth")
            origin = origin or place
            [time] = parse_times([str(record.get("timestamp"))])
            if time.problem:
                faults.warn(f"A `timestamp` is not used: it {time.problem}.", str(path))
            reading.stated[name] = {
                "timestamp": time.moment,
                "latitude": place[0],
                "longitude": place[1],
                "elevation": _ELEVATIONS.get(record.get("type", "")),
            }
            if record.get("intrinsics") and where.get("omega") is not None:
                reading.poses[name] = _pose(record, place, origin)
        except (KeyError, TypeError, ValueError) as error:
            faults.error(f"Cannot read {path}: {error!r}. Restore it.")
    if models := colmap.find_models(root):  # the user has solved the poses that the files lack
        return colmap.add_poses(reading, models, faults)
    reading.metric = True
    return reading


def _records(root: Path, faults: Faults) -> dict[str, tuple[Path, dict[str, Any]]]:
    """By the name of the image, which lies beside its file or in images/ beside metadata/."""
    records = {}
    for name, path in list_files(root, {".json"}).items():
        with faults.collecting():
            if "fname" in (record := read_json(check_size(path, 16 * MIB))):
                above, folder = posixpath.split(posixpath.dirname(name))
                folder = "images" if folder == "metadata" else folder
                image = posixpath.join(above, folder, clean_name(str(record["fname"])))
                records[image.removeprefix("images/")] = path, record
    return records


def _pose(record: dict[str, Any], place: list[float], origin: list[float]) -> Pose:
    stated, where = record["intrinsics"], record["extrinsics"]
    params = [stated[key] for key in ("fx", "fy", "cx", "cy")]
    params += [stated.get(key, 0) for key in ("k1", "k2", "p1", "p2", "k3")]
    lens = checked("FULL_OPENCV", stated["columns"], stated["rows"], (*params, 0, 0, 0))
    # Omega, phi and kappa turn a camera that looks down, with its x east and its y north.
    turn = Rotation.from_euler("XYZ", [where[a] for a in ("omega", "phi", "kappa")], degrees=True)
    centre = pycolmap.GPSTransform().ellipsoid_to_enu(np.array([place]), *origin)[0]
    return lens, inverted(np.column_stack([turn.as_matrix() * (1, -1, -1), centre]))
