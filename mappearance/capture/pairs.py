"""Which images are matched. The number of pairs grows linearly with the number of images."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mappearance.capture.shots import Shot, positions_of, sequences_of

Pair = tuple[int, int]
"""Indices of two shots, the smaller first."""

LOOSE_FACTOR = 5
"""A photograph with no neighbours in time gets this many times the ties of a frame."""
CANDIDATES = 4
"""Of each other sequence, GPS lets a frame choose among this many nearest frames."""
GPS_SLACK_M = 10.0
HEIGHT_RATIO = 3.0
"""Views whose heights differ by more than this factor seldom match."""
EYE_LEVEL_M = 5.0
"""Added to heights before they are compared, so that 1 m and 4 m count as alike."""


def as_array(pairs: Iterable[Pair]) -> np.ndarray:
    return np.array(list(pairs), dtype=int).reshape(-1, 2)


def _ordered(index: int, others: Iterable[int]) -> set[Pair]:
    return {(min(index, int(other)), max(index, int(other))) for other in others}


def neighbour_pairs(shots: Sequence[Shot], count: int) -> set[Pair]:
    """Each frame with its `count` nearest in time, within its own sequence."""
    pairs = set()
    for members in sequences_of(shots).values():
        seconds = np.array([shots[i].seconds for i in members])
        if not np.isfinite(seconds).all():
            seconds = np.arange(len(members), dtype=float)
        for rank, index in enumerate(members):
            window = range(max(rank - count, 0), min(rank + count + 1, len(members)))
            near = sorted(window, key=lambda r: (abs(seconds[r] - seconds[rank]), abs(r - rank)))
            # A pause must not cut a walk in two, so the frames either side always count.
            near = near[1 : count + 1] + [r for r in window if abs(r - rank) == 1]
            pairs |= _ordered(index, (members[r] for r in near))
    return pairs


def tie_pairs(
    shots: Sequence[Shot], descriptors: np.ndarray, count: int, only: Iterable[int] | None = None
) -> set[Pair]:
    """Pairs across sequences. GPS and height say where to look, and likeness chooses."""
    group = np.arange(len(shots))
    ascent = np.zeros(len(shots), dtype=bool)
    positions = positions_of(shots)
    for members in sequences_of(shots).values():
        group[members] = members[0]
        ascent[members] = _is_ascent(positions[members, 2])
    loose = np.array([shot.sequence is None for shot in shots])
    aerial = np.array([shot.aerial for shot in shots])
    level = level_of(positions[:, 2])

    pairs = set()
    for index in range(len(shots)) if only is None else only:
        # A drone comes back over the same ground, so a flight is also tied to itself.
        allowed = (group != group[index]) | (aerial & aerial[index])
        allowed[index] = False
        alike_in_height = allowed & ~(np.abs(level - level[index]) > np.log(HEIGHT_RATIO))
        if alike_in_height.any():
            allowed = alike_in_height
        wanted = count * LOOSE_FACTOR if loose[index] else count
        allowed = _near_by_gps(index, allowed, positions, group, wanted)
        likeness = descriptors @ descriptors[index]
        ranked = np.flatnonzero(allowed)[np.argsort(-likeness[allowed], kind="stable")]
        pairs |= _ordered(index, _spread(ranked, group, wanted))
        # Ascents carry the join between ground and air, so they get ties beyond the quota.
        pairs |= _ordered(index, ranked[ascent[ranked]][:1])
        if ascent[index]:
            pairs |= _ordered(index, _spread(ranked, group, 2 * wanted))
    return pairs


def level_of(height: Any) -> Any:
    """Heights on a scale where equal steps change the view about equally."""
    return np.log(np.maximum(height, 0) + EYE_LEVEL_M)


def _is_ascent(heights: np.ndarray) -> bool:
    levels = level_of(heights[np.isfinite(heights)])
    return bool(levels.size and np.ptp(levels) > np.log(HEIGHT_RATIO))


def _near_by_gps(
    index: int, allowed: np.ndarray, positions: np.ndarray, group: np.ndarray, wanted: int
) -> np.ndarray:
    """Drop the frames that GPS puts elsewhere, such as behind the building."""
    offsets = positions - positions[index]
    located = allowed & np.isfinite(offsets[:, 0])
    if not located.any():
        return allowed
    distance = np.linalg.norm(np.nan_to_num(offsets), axis=1)
    nearest = np.flatnonzero(located)[np.argsort(distance[located], kind="stable")]
    nearest = nearest[_rank_in_group(group[nearest]) < CANDIDATES]
    reach = 2 * distance[nearest[:wanted][-1]] + GPS_SLACK_M
    kept = allowed & ~located
    kept[nearest[distance[nearest] <= reach]] = True
    return kept


def _spread(ranked: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
    """The best of each sequence before the second best of any, so that sessions get joined."""
    return ranked[np.argsort(_rank_in_group(group[ranked]), kind="stable")][:count]


def _rank_in_group(groups: np.ndarray) -> np.ndarray:
    """For each entry, how many earlier entries are of the same group."""
    order = np.argsort(groups, kind="stable")
    rank = np.empty(len(groups), dtype=int)
    rank[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return rank
