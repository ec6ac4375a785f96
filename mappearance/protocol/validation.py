"""A validation fold: the same kind of hold-out again, inside the training images."""

from collections.abc import Iterator, Sequence

import numpy as np

from mappearance.conditions.labels import UNKNOWN
from mappearance.protocol.expression import Clause, NotInScene, Term, names_appearance
from mappearance.protocol.roles import Roles, Views, roles_for_holdout, roles_for_views

RANGE_SHARE = 0.2
KEPT_OUT = "a real test view, kept out of validation"


def validate_views(views: Views, real: Roles, kind: str, listed: np.ndarray) -> Roles:
    if kind == "listed" and (listed == "val").any():
        pool = real.train | (listed == "val")
        lists = np.where(listed == "val", "test", "train")[pool]
        return _within(real, pool, roles_for_views(views[pool], kind, lists))
    kind = "every-8th" if kind == "listed" else kind
    return _within(real, real.train, roles_for_views(views[real.train], kind, listed[real.train]))


def validate_holdout(
    views: Views, real: Roles, clauses: Sequence[Clause], keep_sessions: bool
) -> Roles:
    whole_sessions = not keep_sessions and any(map(names_appearance, clauses))
    pool, tested = views[real.train], views[real.role == "heldout"]
    for heldout, doubtful in _candidates(pool, tested, clauses[0], whole_sessions):
        closed = list(pool.conditions["session"][heldout & whole_sessions].unique())
        roles = roles_for_holdout(pool, heldout, doubtful, closed)
        if heldout.any() and roles.train.any():
            return _within(real, real.train, roles)
    raise NotInScene(
        "The training images are too alike to carve a validation fold of the same kind. "
        "Tune on the protocol `seen` or on another scene."
    )


def _candidates(
    pool: Views, tested: Views, clause: Clause, whole_sessions: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Views to hold out and views in doubt, the closest likeness of the real hold-out first."""
    ranges = [term for term in clause if term.is_range]
    labels = list(dict.fromkeys(term.axis for term in clause if not term.is_range))
    if ranges:
        yield _nearest_in_range(pool, tested, ranges[0], whole_sessions)
    if labels:
        yield from _cells(pool, labels, len(tested))
    if "elevation" in labels:
        yield _nearest_in_range(pool, tested, Term("height", ">", "0"), whole_sessions)
    yield from _cells(pool, ["session"] if whole_sessions else ["session", "sequence"], len(tested))


def _nearest_in_range(
    pool: Views, tested: Views, term: Term, whole_sessions: bool
) -> tuple[np.ndarray, np.ndarray]:
    values, _ = term.numbers(pool.conditions)
    gaps = np.abs(values - term.numbers(tested.conditions)[0].mean())
    unknown = np.isnan(gaps)
    if unknown.all():
        return ~unknown, unknown
    nearest = gaps <= np.quantile(gaps[~unknown], RANGE_SHARE, method="lower")
    return pool.in_sessions_of(nearest) & ~unknown if whole_sessions else nearest, unknown


def _cells(pool: Views, axes: list[str], wanted: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each combination of values, those with about as many views as the real hold-out first."""
    labels = pool.conditions[axes]
    sizes = labels[(labels != UNKNOWN).all(axis=1)].value_counts()
    for cell, _ in sorted(sizes.items(), key=lambda item: (abs(item[1] - wanted), item[0])):
        same = labels == list(cell)
        yield same.all(axis=1).to_numpy(), (same | (labels == UNKNOWN)).all(axis=1).to_numpy()


def _within(real: Roles, pool: np.ndarray, inner: Roles) -> Roles:
    roles = Roles(len(pool))
    roles.take(~pool, "unused", np.where(real.test, KEPT_OUT, real.reason))
    roles.role[pool], roles.reason[pool] = inner.role, inner.reason
    return roles
