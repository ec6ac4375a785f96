"""Which scenes and folds a command covers, and where each goes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mappearance.conditions.labels import UNKNOWN
from mappearance.errors import UserError
from mappearance.faults import some
from mappearance.methods.registry import MethodSpec
from mappearance.protocol.definition import Protocol
from mappearance.protocol.freeze import FrozenSplit, freeze
from mappearance.protocol.queries import query_keys
from mappearance.protocol.split import Split, make_folds
from mappearance.runs.record import FoldKey, folder_name
from mappearance.scene.load import ReadOptions, find_scenes, load_scene
from mappearance.scene.model import Scene
from mappearance.scene.prepare import Sizing


def protocol_name(protocol: Protocol) -> str:
    """Validation scores must never be pooled with the real ones."""
    return f"{protocol.name} (validation)" if protocol.validation else protocol.name


@dataclass(frozen=True, eq=False)
class PlannedFold:
    scene: Scene
    split: Split
    place: str
    """Its folder within the run's, which is `.` for the only fold."""

    @property
    def key(self) -> FoldKey:
        return self.scene.name, protocol_name(self.split.protocol), self.split.fold


@dataclass(frozen=True)
class Plan:
    scenes: list[Path]
    folds: list[PlannedFold] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def places(self) -> list[str]:
        return [fold.place for fold in self.folds]

    def freeze(
        self, fold: PlannedFold, sizing: Sizing, out: Path, *, bundle: bool = True
    ) -> FrozenSplit | None:
        """Among several scenes, one whose photographs are refused is skipped and listed."""
        try:
            return freeze(fold.scene, fold.split, sizing, out, bundle=bundle)
        except UserError as reason:
            if len(self.scenes) == 1 or (out / "split.json").exists():
                raise
            self.skipped[fold.place] = str(reason)
            return None

    def check_needs(self, specs: Sequence[MethodSpec]) -> None:
        for fold in self.folds:
            train = fold.scene.conditions.loc[fold.split.images("train")]
            keys = query_keys(fold.split.protocol, fold.scene.axes)
            known = [key for key in keys if (train[key].notna() & (train[key] != UNKNOWN)).any()]
            for spec in specs:
                spec.check_needs(known)


def make_plan(
    data: Sequence[str | Path | None],
    protocols: Sequence[Protocol],
    options: ReadOptions,
    *,
    validation: bool = False,
    nested: bool = False,
) -> Plan:
    """What only some scenes lack is skipped and listed; what all of them lack is refused.

    With `nested`, folders are named by scene and protocol even where there is only one of each.
    """
    plan = Plan(list(dict.fromkeys(root for folder in data for root in find_scenes(folder))))
    for scene in _load_scenes(plan, options):
        for protocol in protocols:
            names = [scene.name] * (nested or len(plan.scenes) > 1) + [protocol.name] * nested
            parent = PurePosixPath(*map(folder_name, names))
            try:
                folds = make_folds(scene, protocol, validation=validation)
            except UserError as reason:
                if len(plan.scenes) == 1:
                    raise
                plan.skipped[str(parent)] = str(reason)
                continue
            plan.skipped.update({str(parent / fold): why for fold, why in folds.skipped.items()})
            for split in folds.splits:
                place = parent / split.fold if protocol.several_folds else parent
                plan.folds.append(PlannedFold(scene, split, str(place)))
    used = {fold.split.protocol.name for fold in plan.folds}
    if unused := [protocol.name for protocol in protocols if protocol.name not in used]:
        reasons = some([f"{what}: {why}" for what, why in plan.skipped.items()], 3, "\n")
        raise UserError(f"No scene can be split by {unused[0]}.\n{reasons}")
    return plan


def _load_scenes(plan: Plan, options: ReadOptions) -> Iterable[Scene]:
    roots: dict[str, Path] = {}
    for root in plan.scenes:
        try:
            scene = load_scene(root, options)
        except UserError as reason:
            if len(plan.scenes) == 1:
                raise
            plan.skipped[root.name] = str(reason)
            continue
        if (other := roots.setdefault(scene.name.casefold(), root)) != root:
            raise UserError(f"{other} and {root} are both named {scene.name}. Rename one of them.")
        yield scene
