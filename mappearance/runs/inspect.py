"""`mappear inspect`: a scene's faults, its coverage, and each image's conditions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from rich.console import RenderableType
from rich.table import Table

from mappearance.conditions.facts import Facts
from mappearance.conditions.labels import UNKNOWN, VALUES
from mappearance.conditions.table import SUN
from mappearance.errors import UserError
from mappearance.faults import some
from mappearance.files import refuse_in_scene
from mappearance.methods.registry import load_preset
from mappearance.progress import track
from mappearance.runs.coverage import coverage, supported_holdouts
from mappearance.runs.printing import as_table, print_parts
from mappearance.scene.damage import find_damage
from mappearance.scene.load import ReadOptions, find_scenes, survey
from mappearance.scene.model import Scene
from mappearance.scene.prepare import Sizing
from mappearance.scene.texture import texture_frequency
from mappearance.tables import write_csv


@dataclass(frozen=True, eq=False)
class SceneFindings:
    scene: Scene
    metadata: pd.DataFrame
    """Each image's conditions, and the source of each: a metadata.csv."""
    coverage: pd.DataFrame
    holdouts: dict[str, list[str]]
    """The protocols that the scene supports, with their folds."""
    texture_frequency: float


@dataclass(frozen=True, eq=False)
class Inspection:
    scenes: list[SceneFindings]
    table: pd.DataFrame
    """One scene's metadata.csv, or for a folder of scenes their scene_labels.csv."""
    errors: list[str]
    """Faults that must be mended before a run."""
    warnings: list[str]
    written: bool


def inspect(
    data: str | Path | None = None,
    *,
    out: str | Path | None = None,
    decode: bool = False,
    texture: bool = True,
    layout: str | None = None,
    name_time: str | None = None,
    timezone: str | None = None,
) -> Inspection:
    """Look over a scene, posed or not, or a folder of scenes. Writes `out` if there is no error."""
    roots = find_scenes(data)
    if out:
        remedy = "Write the table elsewhere, edit it, and copy it in as metadata.csv."
        refuse_in_scene(out := Path(out).expanduser(), roots, remedy)
    if out and Path(out).suffix.lower() != ".csv":
        raise UserError(f"--out is a CSV file. Give a name that ends in .csv, not {out}.")
    options = ReadOptions(layout=layout, name_time=name_time, timezone=timezone)
    sizing = Sizing(load_preset("quick").max_side) if decode else None

    scenes, errors, warnings = [], [], []
    for root in track(roots, "Inspecting scenes") if roots[1:] else roots:
        try:
            found = survey(root, options)
        except UserError as error:
            if len(roots) == 1:
                raise
            errors.append(str(error))
            continue
        find_damage(found, sizing)
        prefix = f"{root.name}: " if roots[1:] else ""
        errors += [prefix + fault for fault in found.faults.errors]
        warnings += [prefix + fault for fault in found.faults.warnings]
        scene, files = found.scene, list(found.reading.files.values())
        detail = texture_frequency(files) if texture else math.nan
        metadata = _with_sources(scene.conditions, found.facts)
        scenes.append(
            SceneFindings(scene, metadata, coverage(scene), supported_holdouts(scene), detail)
        )
    table = _scene_labels(scenes) if roots[1:] else scenes[0].metadata
    whole = len(roots) > 1 or not errors  # a scene's faulty cells would be missing from its table
    if out and whole:
        write_csv(table, Path(out))
    return Inspection(scenes, table, errors, warnings, written=bool(out) and whole)


def _with_sources(conditions: pd.DataFrame, facts: Facts) -> pd.DataFrame:
    table = conditions.copy()
    days = [name for name in facts.dates if name not in facts["timestamp"]]
    table.loc[days, "timestamp"] = [facts.dates[name].isoformat() for name in days]
    for column in conditions.columns.drop(list(SUN)):
        table[f"{column}_source"] = [facts.sources[column].get(name, "") for name in table.index]
    return table.reset_index()


def _scene_labels(scenes: list[SceneFindings]) -> pd.DataFrame:
    rows = [{"scene": found.scene.name} | found.scene.labels for found in scenes]
    table = pd.DataFrame(rows, columns=None if rows else ["scene"])
    detail = pd.Series([found.texture_frequency for found in scenes], dtype=float)
    if detail.notna().any():
        halves = (detail > detail.median()).map({True: "high", False: "low"}).where(detail.notna())
        table["frequency"] = table.get("frequency", halves).fillna(halves)
        table["texture_frequency"] = detail
    return table


def print_inspection(inspection: Inspection) -> None:
    """Everything but the errors, which the caller raises."""
    one = "image" in inspection.table
    print_parts([*(_one_scene(inspection.scenes[0]) if one else _several(inspection)), ""])
    print_parts((f"Warning: {warning}" for warning in inspection.warnings), "yellow")
    if not inspection.warnings and not inspection.errors:
        print("No faults found.")


def _table(title: str, frame: pd.DataFrame) -> Table:
    return as_table(f"\n{title}", frame, labels=frame.select_dtypes(exclude="number").shape[1])


def _one_scene(found: SceneFindings) -> Iterator[RenderableType]:
    scene, images = found.scene, found.scene.conditions
    sessions = set(images["session"]) - {UNKNOWN}
    yield (
        f"{scene.name}{' (synthetic)' if scene.synthetic else ''}, read as {scene.layout}: "
        f"{len(images):,} images, {len(scene.photos):,} registered, {len(sessions):,} "
        f"session{'s' * (len(sessions) != 1)}"
    )
    if days := sorted({time[:10] for time in images["timestamp"] if time != UNKNOWN}):
        yield f"Taken from {days[0]} to {days[-1]}" if days[1:] else f"Taken on {days[0]}"
    if scene.labels:
        yield f"Labels: {', '.join(f'{axis}={value}' for axis, value in scene.labels.items())}"
    if not math.isnan(found.texture_frequency):
        yield f"Texture frequency: {found.texture_frequency:.3g}"

    counts = found.coverage
    yield _table(
        "Coverage", counts.assign(axis=counts["axis"].mask(counts["axis"].duplicated(), ""))
    )
    cells = pd.crosstab(images["season"], images["time_of_day"])
    if set(cells.index) != {UNKNOWN} and set(cells.columns) != {UNKNOWN}:
        seasons, times = (list(VALUES[axis]) for axis in ("season", "time_of_day"))
        grid = cells.reindex(index=seasons, columns=times, fill_value=0).reset_index()
        yield _table("Images by season and time of day", grid)
    if found.holdouts:
        rows = [(name, some(folds, 16)) for name, folds in found.holdouts.items() if folds]
        single = ", ".join(name for name, folds in found.holdouts.items() if not folds)
        rows.append(("other protocols", single))
        yield _table(
            "Supported hold-outs", pd.DataFrame(rows, columns=["protocol or axis", "--holdout"])
        )


def _several(inspection: Inspection) -> Iterator[RenderableType]:
    scenes = [found.scene for found in inspection.scenes]
    sizes = pd.DataFrame(
        [(s.name[:20], s.layout, len(s.conditions), len(s.photos)) for s in scenes],
        columns=["scene", "layout", "images", "registered"],
    )
    yield _table(f"{len(scenes)} scenes", sizes)
    labels = inspection.table.drop(columns=["scene", "texture_frequency"], errors="ignore")
    for axis, values in labels.items():
        counts = (f"{value} {count}" for value, count in values.value_counts().items())
        yield f"Scenes by {axis}: {some(counts, 8)}"
