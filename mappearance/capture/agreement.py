"""Throw out matches between look-alike facades.

Such a match passes every test of two views, but it turns the camera by a quarter or a half turn
from what the neighbouring frames say. So each frame gets a rough orientation from the frames
before it, sequences are turned to fit each other by the vote of their ties, and a match is kept
if it agrees with the outcome.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from mappearance.capture.links import Link
from mappearance.capture.pairs import Pair, as_array
from mappearance.capture.shots import Shot, sequences_of
from mappearance.geometry import nearest_rotation

TOLERANCE_DEG = 50.0
"""Wide, as rotations from two views are rough and add up along a walk."""
NEARBY_FRAMES = 5
MAX_VOTERS = 300
CONTESTED_SHARE = 0.5


@dataclass(frozen=True)
class Agreement:
    kept: set[Pair]
    contested: list[Pair]
    """A tie between each two sequences that fit each other nearly as well in a second way."""


def agreeing(shots: Sequence[Shot], links: Mapping[Pair, Link]) -> Agreement:
    orientation = np.tile(np.eye(3), (len(shots), 1, 1))
    piece = np.arange(len(shots))
    rank = np.zeros(len(shots), dtype=int)
    for members in sequences_of(shots).values():
        rank[members] = np.arange(len(members))
        _chain(members, links, orientation, piece)

    # Loose photographs have no neighbours to disagree with.
    checked = {p: v for p, v in links.items() if all(shots[i].sequence is not None for i in p)}
    supported = _supported(checked, piece, rank)
    contested = _join(supported, orientation, piece)
    kept = {
        (a, b)
        for (a, b), link in supported.items()
        if _close(link.rotation[None], (orientation[b] @ orientation[a].T)[None])[0, 0]
    }
    return Agreement(kept | (links.keys() - checked.keys()), contested)


def _close(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """N×M: which rotations lie within the tolerance of which."""
    trace = these.reshape(-1, 9) @ those.reshape(-1, 9).T
    return trace > 1 + 2 * np.cos(np.radians(TOLERANCE_DEG))


def _vote(rotations: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The mean of the best supported cluster, its support, and that of the next cluster."""
    voters = np.argsort(-weights, kind="stable")[:MAX_VOTERS]
    close = _close(rotations[voters], rotations)
    best = close[np.argmax(close @ weights)]
    mean = nearest_rotation(np.einsum("n,nij->ij", weights[best], rotations[best]))
    rival = (close @ (weights * ~best))[~(close & best).any(axis=1)]
    return mean, weights[best].sum(), rival.max(initial=0.0)


def _chain(
    members: list[int], links: Mapping[Pair, Link], orientation: np.ndarray, piece: np.ndarray
) -> None:
    """Orient each frame by the few before it. A frame that matches none starts a new piece."""
    for rank, index in enumerate(members):
        votes, weights, home = [], [], None
        for gap, earlier in enumerate(reversed(members[max(rank - 4, 0) : rank]), start=1):
            link = links.get((min(earlier, index), max(earlier, index)))
            if link is None or home not in (None, piece[earlier]):
                continue
            home = piece[earlier]
            turn = link.rotation if earlier < index else link.rotation.T
            votes.append(turn @ orientation[earlier])
            weights.append(link.inliers / gap)
        if votes:
            orientation[index] = _vote(np.array(votes), np.array(weights))[0]
            piece[index] = home


def _supported(links: Mapping[Pair, Link], piece: np.ndarray, rank: np.ndarray) -> dict[Pair, Link]:
    """Drop each tie that no tie between nearby frames of the same two pieces repeats."""
    size = np.bincount(piece)
    between = defaultdict(list)
    for a, b in links:
        if piece[a] != piece[b] and size[piece[a]] + size[piece[b]] > 2:
            a, b = (a, b) if piece[a] < piece[b] else (b, a)
            between[piece[a], piece[b]].append((a, b))
    lonely = set()
    for ties in between.values():
        ranks = rank[np.array(ties)]
        company = KDTree(ranks).query_ball_point(ranks, NEARBY_FRAMES, p=np.inf, return_length=True)
        lonely |= {(min(tie), max(tie)) for tie, n in zip(ties, company, strict=True) if n == 1}
    return {pair: link for pair, link in links.items() if pair not in lonely}


def _join(links: Mapping[Pair, Link], orientation: np.ndarray, piece: np.ndarray) -> list[Pair]:
    """Turn pieces to fit each other, the surest first. Returns a tie of each contested join."""
    pairs = as_array(links)
    rotations = np.array([link.rotation for link in links.values()]).reshape(-1, 3, 3)
    weights = np.array([link.inliers for link in links.values()], dtype=float)
    contested = []
    while (apart := piece[pairs[:, 0]] != piece[pairs[:, 1]]).any():
        pairs, rotations, weights = pairs[apart], rotations[apart], weights[apart]
        _, border = np.unique(np.sort(piece[pairs], axis=1), axis=0, return_inverse=True)
        ties = border == np.argmax(np.bincount(border, weights))
        a, b = pairs[ties].T
        # Each tie's opinion of the rotation from the first piece's world to the second's.
        turns = orientation[b].transpose(0, 2, 1) @ rotations[ties] @ orientation[a]
        turns = np.where((piece[a] == piece[a[0]])[:, None, None], turns, turns.transpose(0, 2, 1))
        turn, support, rival = _vote(turns, weights[ties])
        if rival > CONTESTED_SHARE * support:
            contested.append((int(a[0]), int(b[0])))
        moved = piece == piece[b[0]]
        orientation[moved] = orientation[moved] @ turn
        piece[moved] = piece[a[0]]
    return contested
