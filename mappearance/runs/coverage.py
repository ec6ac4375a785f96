"""Which conditions a scene covers, and which hold-outs it can therefore provide."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mappearance.conditions.labels import AERIAL, UNKNOWN, VALUES
from mappearance.protocol.definition import Protocol, list_protocols
from mappearance.protocol.expression import Clause, Term, match, parse
from mappearance.protocol.roles import FEWEST_FOR_CONTROL, closed_sessions
from mappearance.scene.model import Scene


def coverage(scene: Scene) -> pd.DataFrame:
    """A row for each value of each axis: `images`, how many are `unregistered`, and `sessions`."""
    images = scene.conditions.assign(lost=scene.conditions.index.isin(scene.unregistered))
    rows = []
    for axis in (*scene.axes, "device", "building"):
        usual = (*VALUES.get(axis, ()), AERIAL)
        groups = dict(list(images.groupby(axis)))
        if axis in scene.axes or groups.keys() != {UNKNOWN}:
            order = [value for value in usual if value in groups]
            for value in order + sorted(
                groups.keys() - set(usual), key=lambda v: (v == UNKNOWN, v)
            ):
                group = groups[value]
                rows.append(
                    (axis, value, len(group), group["lost"].sum(), group["session"].nunique())
                )
    return pd.DataFrame(rows, columns=["axis", "value", "images", "unregistered", "sessions"])


def supported_holdouts(scene: Scene) -> dict[str, list[str]]:
    """Each shipped protocol that leaves something to test and to train on, with the expressions
    of its folds; and the same for the user's own axes and the other axes of views."""
    if len(scene.photos) < 2:
        return {}
    supported = {}
    for protocol in list_protocols():
        if protocol.each and (folds := _folds(scene, protocol.each)):
            supported[protocol.name] = folds
        elif not protocol.each and _supports(scene, protocol):
            supported[protocol.name] = []
    for axis in (*scene.axes[3:], "building", "device"):
        if folds := _folds(scene, [axis]):
            supported[f"by {axis}"] = folds
    return supported


def _supports(scene: Scene, protocol: Protocol) -> bool:
    if protocol.views == "listed":
        return {"train", "test"} <= {scene.own_split.get(name) for name in scene.photos}
    if protocol.views == "seen":
        sessions = scene.conditions["session"].loc[list(scene.photos)]
        return sessions.value_counts().max() >= FEWEST_FOR_CONTROL
    expressions = protocol.folds.values() or [protocol.holdout]
    return bool(protocol.views) or any(
        _divides(scene.conditions, ~scene.conditions.index.isin(scene.unregistered), clauses)
        for clauses in (parse(text, scene.conditions) for text in expressions)
    )


def _folds(scene: Scene, axes: Sequence[str]) -> list[str]:
    posed = ~scene.conditions.index.isin(scene.unregistered)
    folds = []
    for values in sorted(scene.conditions[list(axes)].drop_duplicates().to_numpy().tolist()):
        clause = tuple(Term(axis, "=", value) for axis, value in zip(axes, values, strict=True))
        if UNKNOWN not in values and _divides(scene.conditions, posed, [clause]):
            bare = set(axes) <= VALUES.keys()
            folds.append("-".join(values) if bare else "&".join(map(str, clause)))
    return folds


def _divides(images: pd.DataFrame, posed: np.ndarray, clauses: Sequence[Clause]) -> bool:
    heldout, doubtful = match(clauses, images)
    closed = images["session"].isin(closed_sessions(clauses, images)).to_numpy()
    return bool((posed & heldout).any() and (posed & ~(heldout | doubtful | closed)).any())
