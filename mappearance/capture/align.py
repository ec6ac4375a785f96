"""`mappear align`: move buildings that were registered apart into one anchor model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pycolmap
from scipy.spatial.transform import Rotation

from mappearance import files, tables
from mappearance.capture.fitting import robust_similarity, spread
from mappearance.capture.manifest import WORK
from mappearance.capture.merge import Building, largest_model, read_buildings, write_merged
from mappearance.capture.register import solve_and_check
from mappearance.capture.settings import RegisterSettings
from mappearance.capture.upright import Poses
from mappearance.capture.workspace import locked
from mappearance.conditions.labels import UNKNOWN
from mappearance.config import validate
from mappearance.errors import UserError
from mappearance.faults import some
from mappearance.progress import warn
from mappearance.protocol.expression import explain_no_match, match, parse
from mappearance.scene.layouts.colmap import find_models
from mappearance.scene.layouts.colmap_files import model_file

MIN_ANCHORS = 3
MIN_WIDTH_SHARE = 0.03
"""Anchors count as collinear if they are narrower than this share of their length,"""
MIN_WIDTH_RESIDUALS = 5
"""or than this many residuals."""
MAX_RESIDUAL_SHARE = 0.1
"""Of the anchors' spread."""
MAX_TURN_DEG = 5.0


@dataclass(frozen=True)
class Alignment:
    folder: Path
    buildings: pd.DataFrame
    """`building`, `anchors`, `inliers`, `scale`, and the inliers' `rms`, `max` and `degrees`."""
    residuals: pd.DataFrame
    """capture/alignment.csv: `building`, `image`, `residual`, `degrees` and `inlier`."""
    in_metres: bool


def align(
    scenes: Sequence[str | Path], anchor: str | Path, out: str | Path = "merged", **settings: object
) -> Alignment:
    """Merge registered scenes into the new scene `out`. They themselves are only read.

    `anchor` is a scene or a COLMAP model, or else an expression that chooses the images from
    which to build one, with `settings` as for `register`.
    """
    options, folder = validate(RegisterSettings, settings, "align"), Path(out).resolve()
    roots = [Path(scene).resolve() for scene in scenes]
    if folder.exists() or any(folder.is_relative_to(root) for root in roots):
        raise UserError(f"{folder} exists or is inside one of the scenes. Give --out a new folder.")
    buildings = read_buildings(roots)
    if isinstance(anchor, Path) or Path(anchor).is_dir():
        model, in_metres = _given_anchor(Path(anchor))
    else:
        model, in_metres = _built_anchor(buildings, anchor, options)

    residuals, summary = [], []
    for building in buildings:
        move, table = _fit(building, model)
        building.model.transform(move)
        kept = table[table["inlier"]]
        residuals.append(table)
        summary.append(
            {
                "building": building.name,
                "anchors": len(table),
                "inliers": len(kept),
                "scale": float(move.scale),
                "rms": np.sqrt((kept["residual"] ** 2).mean()),
                "max": kept["residual"].max(),
                "degrees": kept["degrees"].median(),
            }
        )
    table = pd.concat(residuals, ignore_index=True)
    with files.atomic(folder) as scratch:
        write_merged(buildings, scratch, in_metres)
        tables.write_csv(table, scratch / WORK / "alignment.csv")
    return Alignment(folder, pd.DataFrame(summary), table, in_metres)


def _given_anchor(path: Path) -> tuple[pycolmap.Reconstruction, bool]:
    if model_file(path, "images").is_file():
        return largest_model([path]), False
    if not (models := find_models(path)):
        raise UserError(f"The anchor {path} holds no COLMAP model. Register it, or give another.")
    about = path / "scene.json"
    return largest_model(models), about.exists() and files.read_json(about).get("metric") is True


def _built_anchor(
    buildings: Sequence[Building], expression: str, options: RegisterSettings
) -> tuple[pycolmap.Reconstruction, bool]:
    conditions = pd.concat(
        building.survey.scene.conditions.loc[list(building.names)]
        .rename(index=building.names)
        .replace({"building": {UNKNOWN: building.name}})
        for building in buildings
    )
    conditions = conditions.fillna(
        {axis: UNKNOWN for b in buildings for axis in b.survey.scene.axes}
    )
    clauses = parse(expression, conditions)
    chosen = set(conditions.index[match(clauses, conditions)[0]])
    if not chosen:
        why = "; ".join(explain_no_match(clause, conditions) for clause in clauses)
        raise UserError(f"No image matches the anchor {expression!r}: {why}.")
    shots = {}
    for building in buildings:
        for shot in building.shots:
            if (name := building.names[shot.name]) in chosen and name not in shots:
                sequence = shot.sequence and f"{building.name}/{shot.sequence}"
                shots[name] = replace(shot, name=name, sequence=sequence)
    # In the cache, so that the work outlives a refusal and no scene is written to.
    work = files.cache_root() / "anchors" / files.digest([shot.digest for shot in shots.values()])
    with locked(work) as folder:
        model, in_metres, warnings = solve_and_check(list(shots.values()), folder, options)
    for message in warnings:
        warn(f"In the anchor model: {message}")
    return model, in_metres


def _fit(
    building: Building, anchor: pycolmap.Reconstruction
) -> tuple[pycolmap.Sim3d, pd.DataFrame]:
    in_anchor = {image.name for image in anchor.images.values()}
    own = list(building.names)
    # A name that two buildings give to different images is sought with its building's in front.
    theirs = [new if new in in_anchor else old for old, new in building.names.items()]
    here, there = Poses.of(building.model, own), Poses.of(anchor, theirs)
    shared = here.known & there.known
    if shared.sum() < MIN_ANCHORS:
        raise UserError(
            f"{building.name} has {shared.sum()} registered images in the anchor model, and needs "
            f"{MIN_ANCHORS} or more. Choose an anchor with an orbit of each building."
        )
    source, target = here.centres[shared], there.centres[shared]
    _refuse_collinear(building.name, target)
    _refuse_collinear(building.name, source)
    move, inliers = robust_similarity(source, target)
    errors = np.linalg.norm(move * source - target, axis=1)
    turns = there.rotations[shared] @ move.rotation.matrix() @ here.rotations[shared].mT
    degrees = np.degrees(Rotation.from_matrix(turns).magnitude())
    rms = np.sqrt(np.mean(errors[inliers] ** 2))
    if rms > MAX_RESIDUAL_SHARE * np.linalg.norm(spread(target[inliers])):
        raise UserError(
            f"{building.name} and the anchor model disagree about most of their {len(errors)} "
            "shared cameras. One of them is folded, or the same names mean other images."
        )
    _refuse_collinear(building.name, target[inliers], rms)
    names = np.array(own)[shared]
    if not inliers.all():
        warn(
            f"{building.name}: these anchors are far off, and are ignored: {some(names[~inliers])}"
        )
    if (turn := np.median(degrees[inliers])) > MAX_TURN_DEG:
        warn(f"{building.name}: its cameras look {turn:.0f}° away from the anchor's. Check both.")
    columns = {"image": names, "residual": errors, "degrees": degrees, "inlier": inliers}
    return move, pd.DataFrame({"building": building.name, **columns})


def _refuse_collinear(building: str, centres: np.ndarray, residual: float = 0) -> None:
    length, width, _ = spread(centres)
    if width <= max(MIN_WIDTH_SHARE * length, MIN_WIDTH_RESIDUALS * residual):
        raise UserError(
            f"The {len(centres)} anchors of {building} are collinear, so the rotation about their "
            "line is undetermined. Choose an anchor with an orbit, not just an ascent or a street."
        )
