"""Opens one trained baseline of a run, to draw it from any camera under any conditions."""

import os
import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mappearance.bundle import Bundle, Metadata, Query, read_bundle
from mappearance.camera import Camera
from mappearance.conditions.labels import UNKNOWN
from mappearance.conditions.names import NameIndex, clean_name
from mappearance.errors import UserError
from mappearance.faults import did_you_mean
from mappearance.kernels.devices import choose_device, prepare_gsplat
from mappearance.methods.conformance import to_pixels
from mappearance.methods.interface import Setup
from mappearance.methods.overrides import merged
from mappearance.methods.registry import DEFAULT_BASELINES, shipped_methods
from mappearance.progress import note
from mappearance.runs.almanac import Almanac, Labels
from mappearance.runs.record import Job
from mappearance.runs.request import kernel_cache
from mappearance.runs.results import Fold, read_results

if TYPE_CHECKING:
    from mappearance.methods.trainer import TrainedMethod

_ROLES = ("heldout", "control", "train")
_APPEARANCES_BEST_FIRST = ("relight", "metadata", "timestamp", "nearest", "mean", "none")


@dataclass(frozen=True)
class View:
    """One of the run's photographs, in the bundle's coordinates."""

    name: str
    role: str
    query: str
    camera: Camera
    metadata: Metadata


class Trained:
    def __init__(self, fold: Fold, job: Job, device: str = "auto") -> None:
        self.fold, self.job = fold, job
        self.bundle = read_bundle(fold.frozen.bundle_path)
        self.views = _views(fold, self.bundle)
        """By name: heldout views first, then control and training views."""
        self.almanac = Almanac([view.metadata for view in self.views.values()], fold.record.axes)
        self.method = _load(fold, job, self.bundle, choose_device(device))
        self.frame = self.method.model.frame

    def carried(self, metadata: Metadata) -> dict[str, Any]:
        """The part that the protocol lets a query carry."""
        return {key: metadata[key] for key in self.bundle.fields if key in metadata}

    def draw(self, camera: Camera, metadata: Metadata) -> np.ndarray:
        """Height × width × 3, uint8."""
        query = Query("view", camera, self.carried(metadata))
        return to_pixels(self.method.render(query), query)

    def find_views(self, wanted: Sequence[str]) -> list[View]:
        """By image name, glob or query id. By default, the first test view."""
        index, found = NameIndex(self.views), []
        by_query = {view.query: [name] for name, view in self.views.items() if view.query}
        for name in map(clean_name, wanted):
            names = by_query.get(name) or index.find(name) or index.glob(name)
            if not names:
                raise UserError(
                    f"No training or test view is named {name!r}.{did_you_mean(name, self.views)} "
                    f"{self.fold.folder / 'split.csv'} lists the names."
                )
            found += [self.views[name] for name in names]
        return found or [next(iter(self.views.values()))]

    def caveats(self, metadata: Metadata, stated: Labels) -> list[str]:
        """What the model cannot show of these conditions. `stated` are the labels the user set."""
        from mappearance.methods.appearance.mean import Mean

        appearance, name = self.method.model.appearance, self.job.baseline
        if isinstance(appearance, Mean):
            return [f"{name} has one appearance, whatever the time and the labels"]
        lines = self.almanac.contradictions(metadata, stated)
        lines += appearance.fallbacks_for(self.carried(metadata))
        for axis in stated:
            seen = {view.metadata.get(axis) for view in self.bundle.train} - {None}
            weights = [appearance.weights(self.carried({**metadata, axis: v})) for v in seen]
            if axis not in self.bundle.fields:
                lines.append(f"{axis} has no effect: queries of this protocol do not carry it")
            elif len(seen) > 1 and not np.ptp(weights, axis=0).any():
                lines.append(f"{axis} makes no difference to {name} here")
        return lines

    def check_destination(self, out: Path) -> None:
        fold = self.fold
        jobs = [fold.folder / job.folder / "renders" for job in fold.record.jobs]
        for folder in (fold.frozen.scene_root, self.bundle.root, *jobs):
            if out.resolve().is_relative_to(folder.resolve()):
                raise UserError(
                    f"{out} lies in {folder}, which must not change. Give another --out."
                )


def open_trained(
    run: str | Path,
    *,
    baseline: str | None = None,
    variant: str | None = None,
    seed: int | None = None,
    fold: str | None = None,
    device: str = "auto",
) -> Trained:
    """Of the jobs that fit, the first fold's best conditioned one, with its lowest seed."""
    root, models = Path(run).expanduser(), shipped_methods()
    jobs = [(part, job) for part in read_results(root).folds for job in part.record.jobs]
    if fold is not None:
        places = [_place(part, root) for part, _ in jobs]
        jobs = [(p, job) for p, job in jobs if fold.rstrip("/") in (_place(p, root), *p.record.key)]
        if not jobs:
            raise UserError(f"{root} has no --fold {fold!r}. It has {_listed(places)}.")
    for key, wanted in {"baseline": baseline, "variant": variant, "seed": seed}.items():
        values = list(dict.fromkeys(getattr(job, key) for _, job in jobs))
        if wanted is not None and wanted not in values:
            raise UserError(f"{root} has no --{key} {wanted!r}. It has {_listed(values)}.")
        jobs = [(part, job) for part, job in jobs if wanted in (None, getattr(job, key))]
    scored = [(part, job) for part, job in jobs if job.status == "scored"]
    if not scored:
        raise UserError(f"No such job of {root} has finished. Run the command that made it again.")
    ours = [(p, job) for p, job in scored if job.baseline in models and models[job.baseline].family]
    if not ours:
        raise UserError(
            f"There is no model to draw or export in {_listed(job.baseline for _, job in scored)}. "
            f"Choose or train a splat or hashgrid baseline, such as {DEFAULT_BASELINES[0]}."
        )
    part, job = min(ours, key=lambda pair: _preference(pair[1]))
    others = " Choose another with --baseline, --variant, --seed or --fold." * (len(ours) > 1)
    note(f"Opening {job.label}, of {part.record.label}.{others}")
    return Trained(part, job, device)


def _listed(values: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(repr, values))) or "none"


def _place(fold: Fold, root: Path) -> str:
    return fold.record.fold if fold.folder == root else fold.folder.relative_to(root).as_posix()


def _preference(job: Job) -> tuple[object, ...]:
    family, _, appearance = job.baseline.partition("-")
    order = (*_APPEARANCES_BEST_FIRST, appearance)
    is_other = job.baseline != DEFAULT_BASELINES[0]
    return is_other, family != "splat", order.index(appearance), job.variant, job.seed


def _views(fold: Fold, bundle: Bundle) -> dict[str, View]:
    rows = {role: fold.split[fold.split["role"] == role] for role in _ROLES}
    queries = {query.id: query for query in bundle.queries}
    views = {}
    for role, table in rows.items():
        if role == "train":  # the bundle keeps the table's order, and no names
            sources: Sequence[Any] = bundle.train
        else:
            sources = [queries[query] for query in table["query"] if query in queries]
        if len(sources) != len(table):
            raise UserError(f"{bundle.root} belongs to another split. Restore the run's own.")
        for row, source in zip(table.to_dict("records"), sources, strict=True):
            # A query lacks what the protocol withholds, but the user may still ask for it.
            known = {key: row[key] for key in ("timestamp", *fold.record.axes)}
            metadata = {key: value for key, value in known.items() if value not in ("", UNKNOWN)}
            name, metadata = row["image"], {**metadata, **source.metadata}
            views[name] = View(name, role, row["query"], source.camera, metadata)
    return views


def _load(fold: Fold, job: Job, bundle: Bundle, device: str) -> "TrainedMethod":
    """Classes come from the registry alone, so that opening someone's run never runs their code."""
    spec, folder = shipped_methods()[job.baseline], fold.folder / job.folder
    if "appearance.model=" in job.variant:
        raise UserError(f"{job.label} names a class of its own. Choose another --variant.")
    model = {"appearance": {"model": spec.settings["appearance"]["model"]}}
    os.environ.setdefault("NUMBA_CACHE_DIR", str(kernel_cache()))  # what training has compiled
    if device == "cuda" and spec.family == "splat":
        prepare_gsplat()
    method_class = pkgutil.resolve_name(str(spec.definition.method))
    method = method_class(Setup(merged(job.settings, model), job.seed, device, folder))
    method.load(bundle)
    return method
