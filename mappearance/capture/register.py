"""`mappear register`: solve a scene's poses, write sparse/0, and say how far to trust them."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pycolmap

from mappearance import files, tables
from mappearance.capture.checks import check, gps_errors, weak_joins, weak_links
from mappearance.capture.manifest import WORK
from mappearance.capture.settings import RegisterSettings
from mappearance.capture.shots import Shot, conditions_before_poses, shots_of
from mappearance.capture.solve import quiet, solve
from mappearance.capture.upright import Poses, stand_upright
from mappearance.capture.workspace import SCRATCH, locked, move_into_place
from mappearance.conditions.labels import UNKNOWN
from mappearance.config import validate
from mappearance.errors import UserError
from mappearance.progress import note, warn
from mappearance.scene.layouts.choice import layouts_in
from mappearance.scene.load import FORMAT as SCENE_FORMAT
from mappearance.scene.load import survey

FORMAT = 1
MIN_IMAGES = 3


@dataclass(frozen=True)
class Registration:
    images: pd.DataFrame
    """capture/registration.csv: a row for each image."""
    summary: pd.DataFrame
    """`axis`, `value`, `images`, `registered` and the median `gps_error`."""
    warnings: list[str]
    in_metres: bool
    """Whether GPS gave the model a scale and a heading."""


def register(scene: str | Path, *, replace: bool = False, **settings: object) -> Registration:
    """Solve the poses of every image in `scene`. `settings` are the fields of `RegisterSettings`.

    Poses from elsewhere are refused, unless `replace` moves them to capture/replaced/.
    """
    options, root = validate(RegisterSettings, settings, "register"), Path(scene).resolve()
    if not (root / "images").is_dir():
        raise UserError(f"{root} has no folder images/. Make a scene with `mappear ingest`.")
    foreign = _has_foreign_poses(root)
    if foreign and not (replace and (root / "sparse").is_dir()):
        raise UserError(
            f"{root} has poses that `mappear register` did not make. Give --replace to move "
            "sparse/ to capture/replaced/; move poses of any other layout away yourself."
        )
    found = survey(root)
    for error in found.errors:
        warn(error)
    shots = shots_of(found)
    with locked(root) as work:
        model, in_metres, warnings = solve_and_check(shots, work, options)
        images = conditions_before_poses(found)[["session", "sequence", *found.scene.axes]]
        images = images.join(_measures(model, shots, in_metres)).fillna({"registered": False})
        images = images.astype({"registered": bool}).reset_index()
        summary = _summarise(images, ["session", "sequence", *found.scene.axes])
        warnings += _lost_conditions(summary)
        if foreign:
            _set_poses_aside(root, work)
        _write(model, root, work, in_metres)
        tables.write_csv(images, work / "registration.csv")
        record = {"format": FORMAT, "in_metres": in_metres, "warnings": warnings}
        files.write_json(
            work / "registration.json",
            record | {"model": _model_digest(root), "settings": options.model_dump(mode="json")},
        )
    return Registration(images, summary, warnings, in_metres)


def solve_and_check(
    shots: Sequence[Shot], work: Path, options: RegisterSettings
) -> tuple[pycolmap.Reconstruction, bool, list[str]]:
    """An upright model, whether it is in metres, and what is suspect about it."""
    if len(shots) < MIN_IMAGES:
        raise UserError(f"Poses need {MIN_IMAGES} images or more, and there are {len(shots)}.")
    solution = solve(shots, work, options)
    model = solution.model
    if model.num_reg_images() < MIN_IMAGES:
        raise UserError(
            f"No model could be built: {solution.matched} of {solution.tried} pairs "
            "match. Views must overlap and be taken from different spots. Ingest videos with a "
            "higher --overlap, or try --pairs exhaustive."
        )
    in_metres = stand_upright(model, shots)
    warnings = check(shots, Poses.of(model, [shot.name for shot in shots]), in_metres)
    warnings += [*weak_links(shots, model), *weak_joins(shots, model)]
    warnings += [
        f"{first} and {second} fit together in two ways, as look-alike facades do. The better "
        "supported one was taken: check it."
        for first, second in solution.contested
    ]
    return model, in_metres, warnings


def _model_digest(root: Path) -> str:
    paths = sorted(path for path in (root / "sparse").rglob("[!.]*") if path.is_file())
    return files.digest({p.relative_to(root).as_posix(): files.file_digest(p) for p in paths})


def _has_foreign_poses(root: Path) -> bool:
    record = root / WORK / "registration.json"
    ours = record.exists() and files.read_json(record, FORMAT).get("model") == _model_digest(root)
    return bool(layouts_in(root)) and not ours


def _set_poses_aside(root: Path, work: Path) -> None:
    target = work / "replaced" / _model_digest(root)[:12]
    move_into_place(root / "sparse", target)
    note(f"The earlier poses are in {target}.")


def _write(model: pycolmap.Reconstruction, root: Path, work: Path, in_metres: bool) -> None:
    with quiet():
        model.extract_colors_for_all_images(root / "images")
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=work) as scratch:
        (folder := Path(scratch) / "0").mkdir()
        model.write(folder)
        move_into_place(folder, root / "sparse" / "0")
    path = root / "scene.json"
    about = files.read_json(path) if path.exists() else {"format": SCENE_FORMAT}
    files.write_json(path, about | {"metric": in_metres})


def _measures(
    model: pycolmap.Reconstruction, shots: Sequence[Shot], in_metres: bool
) -> pd.DataFrame:
    names = [shot.name for shot in shots]
    poses = Poses.of(model, names)
    points = {image.name: image.num_points3D for image in model.images.values()}
    columns = {
        "registered": poses.known,
        "points": [points.get(name, 0) for name in names],
        **dict(zip("xyz", poses.centres.T, strict=True)),
        "gps_error": gps_errors(shots, poses) if in_metres else np.nan,
    }
    return pd.DataFrame(columns, index=names)


def _summarise(images: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    rows = images.assign(all="all").melt(["registered", "gps_error"], ["all", *axes], "axis")
    summary = rows[rows["value"] != UNKNOWN].groupby(["axis", "value"], sort=False)
    return summary.agg(
        images=("registered", "size"),
        registered=("registered", "sum"),
        gps_error=("gps_error", "median"),
    ).reset_index()


def _lost_conditions(summary: pd.DataFrame) -> list[str]:
    lost = summary[(summary["registered"] == 0) & (summary["axis"] != "sequence")]
    return [
        f"NO IMAGE with {row.axis}={row.value} registered ({row.images} lost). Scores will leave "
        "that condition out."
        for row in lost.itertuples()
    ]
