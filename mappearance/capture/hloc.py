"""Keypoints and matches from outside (SuperGlue, LoFTR, RoMA), in hloc's HDF5 layout."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mappearance.capture.extras import require
from mappearance.capture.pairs import Pair
from mappearance.errors import UserError


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    try:
        with require("h5py").File(path, "r") as file:
            yield file
    except (OSError, KeyError) as error:
        raise UserError(f"Cannot read {path} as a file of hloc's: {error}.") from error


def read_keypoints(path: Path, name: str) -> np.ndarray:
    with _open(path) as file:
        if f"{name}/keypoints" not in file:
            raise UserError(
                f"{path} has no keypoints for {name}. Run hloc on the scene's images/ folder, "
                "and give its feature file first and its match file second."
            )
        # hloc puts the first pixel's centre at (0, 0).
        return np.asarray(file[name]["keypoints"], dtype=np.float32).reshape(-1, 2) + 0.5


def _key(first: str, second: str) -> str:
    return f"{first.replace('/', '-')}/{second.replace('/', '-')}"


def listed_pairs(path: Path, names: Sequence[str]) -> set[Pair]:
    """The pairs of these images that the match file holds."""
    index = {name.replace("/", "-"): i for i, name in enumerate(names)}
    with _open(path) as file:
        found = [(index[a], index[b]) for a in file if a in index for b in file[a] if b in index]
    if not found:
        raise UserError(
            f"{path} holds no pair of this scene's images, such as {_key(*names[:2])}. "
            "Run hloc on the scene's images/ folder."
        )
    return {(min(pair), max(pair)) for pair in found if pair[0] != pair[1]}


def read_matches(
    path: Path, names: Sequence[str], pairs: Iterable[Pair]
) -> Iterator[tuple[Pair, np.ndarray]]:
    """Each pair with its N×2 keypoint indices, whichever way round it is stored."""
    with _open(path) as file:
        for a, b in pairs:
            forward = _key(names[a], names[b]) in file
            key = _key(names[a], names[b]) if forward else _key(names[b], names[a])
            partner = np.asarray(file[key]["matches0"])
            matches = np.column_stack([np.flatnonzero(partner >= 0), partner[partner >= 0]])
            yield (a, b), (matches if forward else matches[:, ::-1]).astype(np.uint32)
