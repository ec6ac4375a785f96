"""What a split did, in tables and sentences, for reading before any training."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from mappearance.conditions.labels import AERIAL, UNKNOWN
from mappearance.protocol.roles import ROLES, TWIN

# Confounded: true of nearly all held-out views, and of at most half of training.
NEARLY_ALL = 0.9
AT_MOST_IN_TRAINING = 0.5


def counts(table: pd.DataFrame, axes: Sequence[str]) -> pd.DataFrame:
    """Images by role: in all, then for each value of each axis that has a known value."""
    groups = [("all", "", table["role"])] + [
        (axis, value, roles)
        for axis in axes
        if (table[axis] != UNKNOWN).any()
        for value, roles in table["role"].groupby(table[axis])
    ]
    rows = [(axis, value, *((roles == r).sum() for r in ROLES)) for axis, value, roles in groups]
    return pd.DataFrame(rows, columns=["axis", "value", *ROLES])


def reason_counts(reasons: Iterable[str]) -> Counter[str]:
    return Counter(TWIN if reason.startswith(TWIN) else reason for reason in reasons if reason)


def confounds(
    table: pd.DataFrame, axes: Sequence[str], held_axes: Sequence[str]
) -> tuple[str, ...]:
    """Other ways in which the held-out views differ from training, so that a score mixes both."""
    heldout, train = (table[table["role"] == role] for role in ("heldout", "train"))
    others = [axis for axis in (*axes, "building", "device") if axis not in held_axes]
    if "height" in held_axes:
        others = [axis for axis in others if axis != "elevation"]
    found = []
    for axis in others:
        ours, theirs = heldout[axis], train[axis][train[axis] != UNKNOWN]
        if theirs.empty:
            continue
        if axis == "elevation" and ours.nunique() > 1:
            ours, theirs = (side.replace(["low", "high"], AERIAL) for side in (ours, theirs))
        for value, count in sorted(ours[ours != UNKNOWN].value_counts().items()):
            share = (theirs == value).mean()
            if not share or (count >= NEARLY_ALL * len(ours) and share <= AT_MOST_IN_TRAINING):
                how_many = "Every" if count == len(ours) else f"{count} of {len(ours)}"
                found.append(
                    f"{how_many} held-out image{' has' if count == len(ours) else 's have'} "
                    f"{axis}={value}, against {f'{share:.0%}' if share else 'none'} of training."
                )
    return tuple(found)
