"""`mappear split`: freezes a protocol's folds, and shows what each holds before any training."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from rich.console import RenderableType

from mappearance.errors import UserError
from mappearance.files import refuse_in_scene
from mappearance.methods.registry import load_preset
from mappearance.protocol.definition import resolve_protocol
from mappearance.protocol.export import write_formats
from mappearance.protocol.freeze import FrozenSplit
from mappearance.protocol.overview import counts, reason_counts
from mappearance.protocol.roles import NOVELTIES, ROLES, TEST_ROLES
from mappearance.runs.plan import make_plan
from mappearance.runs.printing import as_table, print_parts
from mappearance.scene.load import ReadOptions
from mappearance.scene.prepare import Sizing

DISTANCES = {
    "nearest_distance": "distance (scene units)",
    "nearest_angle": "angle (°)",
    "nearest_days": "days",
}


@dataclass(frozen=True, eq=False)
class Splits:
    folds: list[FrozenSplit]
    skipped: dict[str, str]
    """Scenes and folds that could not be split, with the reason."""

    @property
    def table(self) -> pd.DataFrame:
        """Every fold's split.csv, with `scene` and `fold`."""
        tables = {(fold.scene_name, fold.fold): fold.table for fold in self.folds}
        return pd.concat(tables, names=["scene", "fold"]).reset_index([0, 1]).reset_index(drop=True)


def split(
    holdout: str | Path,
    *,
    out: str | Path,
    data: str | Path | None = None,
    preset: str = "quick",
    downscale: int | None = None,
    validation: bool = False,
    bundle: bool = True,
    formats: bool = False,
    layout: str | None = None,
    name_time: str | None = None,
    timezone: str | None = None,
) -> Splits:
    """Write split.csv, split.json and bundle/ to `out`, or to a folder in it per scene and fold."""
    if formats and not bundle:
        raise UserError("--formats exports the bundle, so it cannot go with --no-bundle.")
    protocol, sizing = resolve_protocol(holdout), Sizing(load_preset(preset).max_side, downscale)
    options = ReadOptions(layout=layout, name_time=name_time, timezone=timezone)
    plan = make_plan([data], [protocol], options, validation=validation)
    refuse_in_scene(out := Path(out).expanduser(), plan.scenes)
    folds = []
    for planned in plan.folds:
        if fold := plan.freeze(planned, sizing, out / planned.place, bundle=bundle):
            folds.append(fold)
            if formats and not (fold.folder / "formats").exists():
                write_formats(fold.bundle_path, fold.folder / "formats")
    if not folds:
        raise UserError(f"No scene under {data} can be split. {plan.skipped[plan.places[0]]}")
    return Splits(folds, plan.skipped)


def print_splits(splits: Splits) -> None:
    print_parts(_details(splits.folds[0]) if len(splits.folds) == 1 else _fold_list(splits.folds))
    print_parts(f"Skipped {name}: {reason}" for name, reason in splits.skipped.items())


def _heading(fold: FrozenSplit, subject: str) -> str:
    return (
        f"{subject}{' (synthetic)' if fold.synthetic else ''}: {fold.protocol.name}, version "
        f"{fold.protocol.version}{', validation fold' if fold.protocol.validation else ''}\n"
        f"A query carries: {', '.join(['camera', *fold.fields])}\n"
    )


def _typical(values: pd.Series) -> str:
    low, median, high = values.quantile([0, 0.5, 1])
    return "unknown" if pd.isna(median) else f"{median:.3g} ({low:.3g} to {high:.3g})"


def _details(fold: FrozenSplit) -> Iterator[RenderableType]:
    table = fold.table
    tests = {role: table[table["role"] == role] for role in TEST_ROLES}
    about = pd.DataFrame(
        {
            role: {tag: (views["novelty"] == tag).sum() for tag in NOVELTIES}
            | {f"nearest: {label}": _typical(views[name]) for name, label in DISTANCES.items()}
            for role, views in tests.items()
            if len(views)
        }
    )
    yield _heading(fold, fold.scene_name)
    yield as_table("Images", counts(table, [*fold.axes, "device"]), labels=2)
    yield ""
    yield as_table("Test views against training: median (range)", about.reset_index(names=""), 1)
    yield ""
    yield from (f"Unused: {n} × {reason}" for reason, n in reason_counts(table["reason"]).items())
    yield from (f"Confound: {confound}" for confound in fold.confounds)
    yield from (f"Fault: {fault}" for fault in fold.faults)
    yield f"Frozen in {fold.folder}"


def _fold_list(folds: list[FrozenSplit]) -> Iterator[RenderableType]:
    scenes = list(dict.fromkeys(fold.scene_name for fold in folds))
    names = [f"{fold.scene_name}/{fold.fold}" if scenes[1:] else fold.fold for fold in folds]
    rows = []
    for name, fold in zip(names, folds, strict=True):
        heldout = fold.table[fold.table["role"] == "heldout"]
        rows.append(
            {"fold": name, "novelty": ", ".join(heldout["novelty"].value_counts().index)}
            | {role: (fold.table["role"] == role).sum() for role in ROLES}
            | {"distance": f"{heldout['nearest_distance'].median():.3g}"}
        )
    yield _heading(folds[0], f"{len(scenes)} scenes" if scenes[1:] else scenes[0])
    yield as_table(
        "Folds, with the median distance from heldout to training", pd.DataFrame(rows), 2
    )
    yield ""
    for name, fold in zip(names, folds, strict=True):
        yield from (f"Confound in {name}: {confound}" for confound in fold.confounds)
    faults = (f"Fault in {fold.scene_name}: {fault}" for fold in folds for fault in fold.faults)
    yield from dict.fromkeys(faults)
    yield f"Frozen in {folds[0].folder} and {len(folds) - 1} more"
