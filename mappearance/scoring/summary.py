"""summary.csv: every method's mean under every condition."""

from collections.abc import Sequence

import pandas as pd

from mappearance.scoring.intervals import with_bounds, with_seed_noise
from mappearance.scoring.pooling import METHOD, TASK, long_scores, method_estimates

OVERALL = "all"
JOINT_AXES = (("season", "time_of_day"), ("weather", "elevation"))
COLUMNS = [
    *TASK,
    *METHOD,
    *("role", "axis", "value", "metric", "n", "mean", "low", "high"),
    *("covers", "seeds", "seed_sd", "complete"),
]


def summarise(
    per_image: pd.DataFrame, axes: Sequence[str], jobs: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Means over all views (`axis` and `value` are `all`), and by axis, joint cell and novelty."""
    if per_image.empty:
        return pd.DataFrame(columns=COLUMNS)
    scores = long_scores(per_image)
    cells = pd.concat(
        scores.assign(axis=axis, value=values.to_numpy()[scores.index])
        for axis, values in _conditions(per_image, axes).items()
    )
    cells = cells.dropna(subset="value").astype({"axis": "category", "value": "category"})
    estimates = method_estimates(cells, jobs, ["axis", "value"])
    estimates = with_bounds(with_seed_noise(estimates, estimates["seed_sd"], estimates["seeds"]))
    estimates["detail"] = estimates["axis"] != OVERALL
    return estimates.sort_values([*TASK, *METHOD, "role", "detail"], ignore_index=True)[COLUMNS]


def joint_axis(first: str, second: str) -> str:
    return f"{first}&{second}"


def _conditions(per_image: pd.DataFrame, axes: Sequence[str]) -> dict[str, pd.Series]:
    """Each row's value on each axis. It is missing where the row's scene lacks the axis."""
    conditions = {OVERALL: pd.Series(OVERALL, per_image.index)}
    for axis in dict.fromkeys([*axes, "novelty"]):
        if axis in per_image:
            values = per_image[axis].astype("string")
            conditions[axis] = values.mask(values == "")
    for first, second in JOINT_AXES:
        if first in conditions and second in conditions:
            conditions[joint_axis(first, second)] = conditions[first] + "-" + conditions[second]
    return conditions
