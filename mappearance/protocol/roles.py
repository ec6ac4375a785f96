"""Gives each posed image its role, and each test view its novelty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mappearance.conditions.labels import UNKNOWN
from mappearance.protocol.expression import Clause, instants, match, names_appearance
from mappearance.protocol.poses import Poses, near_twins

ROLES = ("train", "heldout", "control", "unused")
TEST_ROLES = ("heldout", "control")
NOVELTIES = ("new-value", "new-combination", "new-session", "seen")
TWIN = "a near twin of a test view"
ONE_IN = 8
FEWEST_FOR_CONTROL = 6


@dataclass(frozen=True, eq=False)
class Views:
    """Posed images in name order: their conditions, and their poses row for row."""

    conditions: pd.DataFrame
    poses: Poses

    def __len__(self) -> int:
        return len(self.conditions)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.conditions[rows], self.poses[rows])

    def in_sessions_of(self, rows: np.ndarray) -> np.ndarray:
        sessions = self.conditions["session"]
        return sessions.isin(sessions[rows].unique()).to_numpy()


class Roles:
    """Everything starts in training, and the first reason to leave it stands."""

    def __init__(self, count: int) -> None:
        self.role = np.full(count, "train", object)
        self.reason = np.full(count, "", object)

    def take(self, rows: np.ndarray, role: str, reason: str | np.ndarray = "") -> None:
        rows = rows & (self.role == "train")
        self.role[rows] = role
        self.reason[rows] = np.broadcast_to(reason, rows.shape)[rows]

    @property
    def train(self) -> np.ndarray:
        return self.role == "train"

    @property
    def test(self) -> np.ndarray:
        return np.isin(self.role, TEST_ROLES)


def control_views(views: Views) -> np.ndarray:
    """One view in eight of each session, by time and pose, so that names play no part."""
    poses = views.poses
    place = np.hstack([(poses.centres - poses.centres.min(axis=0)) / poses.spread, poses.forwards])
    order = np.lexsort([*place.round(5).T[::-1], instants(views.conditions["timestamp"])])
    sessions = views.conditions["session"].iloc[order]
    groups = sessions.groupby(sessions)
    chosen = np.empty(len(views), bool)
    chosen[order] = (groups.cumcount() % ONE_IN == ONE_IN // 2) & (
        groups.transform("size") >= FEWEST_FOR_CONTROL
    )
    return chosen


def roles_for_views(views: Views, kind: str, listed: np.ndarray) -> Roles:
    """The protocols that pick views whatever their conditions. `listed` is each view's list."""
    roles = Roles(len(views))
    if kind == "seen":
        roles.take(control_views(views), "heldout")
        _drop_twins(roles, views)
    elif kind == "listed":
        roles.take(listed == "test", "heldout")
        roles.take(listed == "val", "unused", "in the data set's validation list")
        roles.take(listed != "train", "unused", "in none of the data set's lists")
    else:
        roles.take(np.arange(len(views)) % ONE_IN == 0, "heldout")
    return roles


def roles_for_holdout(
    views: Views, heldout: np.ndarray, doubtful: np.ndarray, closed_sessions: Sequence[str]
) -> Roles:
    roles = Roles(len(views))
    roles.take(heldout, "heldout")
    closed = views.conditions["session"].isin(closed_sessions).to_numpy()
    roles.take(closed, "unused", "its session's appearance is held out")
    roles.take(doubtful, "unused", "an unknown value might match the hold-out")
    roles.take(control_views(views), "control")
    _drop_twins(roles, views)
    alone = (roles.role == "control") & ~views.in_sessions_of(roles.train)
    roles.role[alone], roles.reason[alone] = "unused", "a control view of a session not in training"
    return roles


def closed_sessions(clauses: Sequence[Clause], conditions: pd.DataFrame) -> list[str]:
    """The sessions whose appearance is held out. An image without a pose closes its own too."""
    matches, _ = match([clause for clause in clauses if names_appearance(clause)], conditions)
    return list(conditions["session"][matches].unique())


def _drop_twins(roles: Roles, views: Views) -> None:
    twin, train, test = np.full(len(views), -1), roles.train, roles.test
    for rows in views.conditions.groupby("session").indices.values():
        candidates, tests = rows[train[rows]], rows[test[rows]]
        if len(candidates) and len(tests):
            found = near_twins(views.poses[candidates], views.poses[tests])
            twin[candidates] = np.where(found >= 0, tests[found], -1)
    names = views.conditions.index.to_numpy(object)
    roles.take(twin >= 0, "unused", f"{TWIN}: " + names[twin])


def novelty(tests: pd.DataFrame, train: pd.DataFrame, axes: Sequence[str]) -> list[str]:
    """An unknown value is never called new."""
    cells = train[list(axes)].drop_duplicates()
    sessions = set(train["session"])
    trained: dict[tuple[str, ...], set[tuple[str, ...]]] = {}

    def occurs(labels: dict[str, str]) -> bool:
        if (key := tuple(labels)) not in trained:
            trained[key] = set(cells[list(key)].itertuples(index=False, name=None))
        return not labels or tuple(labels.values()) in trained[key]

    def tag(session: str, *values: str) -> str:
        known = {axis: value for axis, value in zip(axes, values, strict=True) if value != UNKNOWN}
        if not all(occurs({axis: value}) for axis, value in known.items()):
            return "new-value"
        if not occurs(known):
            return "new-combination"
        return "seen" if session in sessions else "new-session"

    return [tag(*row) for row in tests[["session", *axes]].itertuples(index=False, name=None)]
