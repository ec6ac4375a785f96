"""Turns a protocol into folds: a role for every image of a scene. No photograph is opened."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mappearance.conditions.labels import VALUES
from mappearance.errors import UserError
from mappearance.files import digest
from mappearance.progress import warn
from mappearance.protocol.definition import Protocol
from mappearance.protocol.expression import (
    Clause,
    NotInScene,
    Term,
    explain_no_match,
    find_axis,
    instants,
    known_values,
    match,
    parse,
)
from mappearance.protocol.overview import confounds, reason_counts
from mappearance.protocol.poses import Poses, nearest_view
from mappearance.protocol.queries import query_keys
from mappearance.protocol.roles import (
    Roles,
    Views,
    closed_sessions,
    novelty,
    roles_for_holdout,
    roles_for_views,
)
from mappearance.protocol.validation import validate_holdout, validate_views
from mappearance.scene.model import Scene

MAX_FOLDS = 1000
LEADING_COLUMNS = ("image", "role", "query", "reason", "novelty")
CONDITION_COLUMNS = ("timestamp", "session", "sequence", "building", "device")
NUMBER_COLUMNS = ("height", "nearest_distance", "nearest_angle", "nearest_days", "x", "y", "z")
NOT_REGISTERED = "not registered: it has no pose"
# A fold's folder stands beside a run's own files, and its name beside the pooled rows of a table.
RESERVED_NAMES = ("", "all", "pooled", "bundle")


@dataclass(frozen=True, eq=False)
class Split:
    protocol: Protocol
    fold: str
    table: pd.DataFrame
    """split.csv. `query` is empty until the split is frozen, since it depends on the image size."""
    confounds: tuple[str, ...]
    faults: tuple[str, ...]

    def images(self, *roles: str) -> list[str]:
        return list(self.table["image"][self.table["role"].isin(roles)])


@dataclass(frozen=True)
class Folds:
    splits: list[Split]
    skipped: dict[str, str]
    """Folds that the scene lacks, with the reason."""


def make_folds(scene: Scene, protocol: Protocol, *, validation: bool = False) -> Folds:
    if validation:
        protocol = protocol.model_copy(update={"validation": True})
    query_keys(protocol, scene.axes)  # refuses a misspelt field before any work
    if taken := {*LEADING_COLUMNS, *NUMBER_COLUMNS}.intersection(scene.axes):
        raise UserError(
            f"split.csv has its own {min(taken)!r}. Rename that column of metadata.csv."
        )
    views = Views(
        scene.conditions.loc[list(scene.photos)],
        Poses.of([photo.world_to_camera for photo in scene.photos.values()]),
    )
    planned = _plan(protocol, scene.conditions)
    folds = Folds([], {})
    for fold, (name, clauses) in zip(_folder_names(list(planned)), planned.items(), strict=True):
        fold += "-validation" * protocol.validation
        try:
            folds.splits.append(_split(scene, views, protocol, name, fold, clauses))
        except NotInScene as reason:
            if not protocol.several_folds:
                raise
            folds.skipped[fold] = str(reason)
    if not folds.splits:
        reasons = " ".join(list(folds.skipped.values())[:3])
        raise NotInScene(f"{scene.name} has no fold of the protocol {protocol.name}. {reasons}")
    return folds


def _plan(protocol: Protocol, conditions: pd.DataFrame) -> dict[str, tuple[Clause, ...]]:
    """Each fold's name and expression."""
    if protocol.views:
        return {protocol.name: ()}
    if not protocol.each:
        expressions = protocol.folds or {protocol.name: protocol.holdout}
        return {name: parse(text, conditions) for name, text in expressions.items()}
    cells: list[Clause] = [()]
    for axis in dict.fromkeys(find_axis(name, conditions) for name in protocol.each):
        if Term(axis, "=", "").is_range:
            raise UserError(f"`each` needs labels, and {axis} has none. Give ranges under `folds`.")
        values = known_values(conditions, axis)
        if not values:
            raise NotInScene(
                f"The protocol {protocol.name} needs each image's {axis}, and none is known. "
                "State it in metadata.csv, or use --holdout dl3dv, which needs no metadata."
            )
        values = sorted({*values, *VALUES.get(axis, ())})
        if len(cells) * len(values) > MAX_FOLDS:
            raise UserError(f"{protocol.name} would have over {MAX_FOLDS} folds. Name fewer axes.")
        cells = [(*cell, Term(axis, "=", value)) for cell in cells for value in values]
    return {"-".join(term.value for term in cell): (cell,) for cell in cells}


def _folder_names(names: Sequence[str]) -> list[str]:
    words = {">=": "from", "<=": "to", "!=": "not", ">": "over", "<": "under", ",": "or"}
    spelt = [re.sub("|".join(words), lambda sign: f"-{words[sign[0]]}-", name) for name in names]
    slugs = [re.sub(r"\W+", "-", text, flags=re.ASCII)[:60].strip("-") for text in spelt]
    uses = Counter([*map(str.lower, slugs), *RESERVED_NAMES])
    return [
        slug if uses[slug.lower()] == 1 else f"{slug or 'fold'}-{digest(name)[:6]}"
        for name, slug in zip(names, slugs, strict=True)
    ]


def _split(
    scene: Scene, views: Views, protocol: Protocol, name: str, fold: str, clauses: Sequence[Clause]
) -> Split:
    if protocol.views:
        roles, faults = _pick_views(scene, views, protocol, protocol.views)
    else:
        roles, faults = _hold_out(scene, views, protocol, name, clauses)
    for fault in faults:
        warn(fault)
    table, held_axes = _table(scene, views, roles), [t.axis for terms in clauses for t in terms]
    return Split(protocol, fold, table, confounds(table, scene.axes, held_axes), tuple(faults))


def _pick_views(
    scene: Scene, views: Views, protocol: Protocol, kind: str
) -> tuple[Roles, list[str]]:
    if kind == "listed" and not scene.own_split:
        raise NotInScene(f"{scene.name} has no train and test lists. Try --holdout dl3dv.")
    listed = np.array([scene.own_split.get(name, "") for name in scene.photos])
    roles = roles_for_views(views, kind, listed)
    if protocol.validation and roles.train.any():
        roles = validate_views(views, roles, kind, listed)
    if not (roles.test.any() and roles.train.any()):
        lacking = "train on" if roles.test.any() else "test"
        raise NotInScene(
            f"The protocol {protocol.name} leaves nothing to {lacking} among the {len(views)} "
            f"posed images of {scene.name}. Choose another hold-out."
        )
    lost = [name for name in scene.unregistered if scene.own_split.get(name) == "test"]
    return roles, [_lost(protocol.name, lost)] if lost and kind == "listed" else []


def _hold_out(
    scene: Scene, views: Views, protocol: Protocol, name: str, clauses: Sequence[Clause]
) -> tuple[Roles, list[str]]:
    conditions = scene.conditions
    posed = conditions.index.isin(views.conditions.index)
    for clause in clauses:
        matches, _ = match([clause], conditions)
        text = "&".join(map(str, clause))
        if not matches.any():
            why = explain_no_match(clause, conditions)
            raise NotInScene(f"{text} matches no image of {scene.name}: {why}")
        if not matches[posed].any():
            loss = (
                f"NO IMAGE OF {text} IS REGISTERED: all {matches.sum()} lack a pose, so this "
                "condition cannot be scored. Register them, or hold out something else."
            )
            if protocol.several_folds:
                warn(loss)
            raise NotInScene(loss)
    heldout, doubtful = match(clauses, conditions)
    closed = [] if protocol.keep_sessions else closed_sessions(clauses, conditions)
    roles = roles_for_holdout(views, heldout[posed], doubtful[posed], closed)
    if not roles.train.any():
        rest = reason_counts(roles.reason)
        unused = "".join(f"; {count} more are unused ({why})" for why, count in rest.items())
        share = "every image" if heldout[posed].all() else f"{heldout[posed].sum()} images"
        raise NotInScene(
            f"{name} matches {share} of {scene.name}{unused}, which leaves nothing to train on. "
            "Hold out less"
            + (", or write a protocol with `keep_sessions: true`." if rest and closed else ".")
        )
    if protocol.validation:
        roles = validate_holdout(views, roles, clauses, protocol.keep_sessions)
    lost = list(conditions.index[heldout & ~posed])
    return roles, [_lost(name, lost)] if lost else []


def _lost(name: str, images: Sequence[str]) -> str:
    return (
        f"{len(images)} held-out images of {name} are not registered (such as {images[0]}) and "
        "cannot be scored. They may be the hardest, so the mean may flatter every method."
    )


def _table(scene: Scene, views: Views, roles: Roles) -> pd.DataFrame:
    train, tests = views[roles.train], views[roles.test]
    posed = pd.DataFrame({"role": roles.role, "reason": roles.reason}, views.conditions.index)
    posed[["x", "y", "z"]] = views.poses.centres.round(6)
    distance, angle = nearest_view(tests.poses, train.poses)
    tested = pd.DataFrame(
        {
            "novelty": novelty(tests.conditions, train.conditions, scene.axes),
            "nearest_distance": distance.round(6),
            "nearest_angle": angle.round(2),
            "nearest_days": _days_apart(tests, train).round(4),
        },
        tests.conditions.index,
    )
    table = scene.conditions[[*CONDITION_COLUMNS, *scene.axes, "height"]].join([posed, tested])
    table = table.fillna({"role": "unused", "reason": NOT_REGISTERED, "novelty": ""})
    table = table.assign(query="").rename_axis("image").reset_index()
    return table[[*LEADING_COLUMNS, *CONDITION_COLUMNS, *scene.axes, *NUMBER_COLUMNS]]


def _days_apart(tests: Views, train: Views) -> np.ndarray:
    times, trained = (instants(views.conditions["timestamp"]) for views in (tests, train))
    trained = np.concatenate([[np.nan], np.sort(trained), [np.nan]])
    after = np.searchsorted(trained[1:-1], times) + 1
    return np.fmin(times - trained[after - 1], trained[after] - times) / 86400
