"""From images to poses: choose pairs, match them, drop the look-alikes, and run the mapper."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pycolmap

from mappearance.capture import hloc
from mappearance.capture.agreement import Agreement, agreeing
from mappearance.capture.database import FeatureDatabase
from mappearance.capture.links import Link
from mappearance.capture.mapping import Mapper
from mappearance.capture.pairs import Pair, neighbour_pairs, tie_pairs
from mappearance.capture.retrieval import describe
from mappearance.capture.settings import RegisterSettings
from mappearance.capture.shots import Shot, one_walk
from mappearance.progress import note

SECOND_TRY_FACTOR = 4
"""Images left out by the first solve get this many times the ties."""


@dataclass(frozen=True)
class Solution:
    model: pycolmap.Reconstruction
    """The largest connected model; empty if there is none."""
    tried: int
    """How many pairs were matched."""
    matched: int
    contested: list[tuple[str, str]]
    """Sequences that fit each other in two ways, between which GPS did not decide."""


@contextmanager
def quiet() -> Iterator[None]:
    """COLMAP logs a line for every image and pair; its errors reach us as exceptions."""
    level, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, 3
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = level


@quiet()
def solve(shots: Sequence[Shot], folder: Path, settings: RegisterSettings) -> Solution:
    """Each stage keeps its results in `folder`, and skips what it finds there."""
    folder.mkdir(parents=True, exist_ok=True)
    database = FeatureDatabase(folder, shots, settings)
    pairs = _candidates(shots, folder, settings)
    links, agreement = _match(database, pairs, {})
    mapper = Mapper(database)
    model = mapper.solve(links, agreement.kept)

    posed = set(model.reg_image_ids())
    left_out = [index for index, image_id in enumerate(database.ids) if image_id not in posed]
    if posed and left_out:
        pairs |= _candidates(shots, folder, settings, left_out)
        links, agreement = _match(database, pairs, links)
        model = mapper.extend(model, agreement.kept)
    for image in model.images.values():
        image.name = unquote(image.name)
    contested = {
        (str(shots[a].sequence), str(shots[b].sequence))
        for a, b in agreement.contested
        if not (mapper.guided and mapper.course.located[[a, b]].all())
    }
    return Solution(model, len(pairs), len(agreement.kept), sorted(contested))


def _candidates(
    shots: Sequence[Shot],
    folder: Path,
    settings: RegisterSettings,
    left_out: list[int] | None = None,
) -> set[Pair]:
    if settings.hloc:
        listed = hloc.listed_pairs(settings.hloc[1], [shot.name for shot in shots])
        if settings.pairs == "exhaustive":
            return listed
        near = neighbour_pairs(shots, settings.neighbours)
        return {(a, b) for a, b in listed if (a, b) in near or not one_walk(shots[a], shots[b])}
    if settings.pairs == "exhaustive":
        return set(itertools.combinations(range(len(shots)), 2))
    pairs = neighbour_pairs(shots, settings.neighbours)
    if not all(one_walk(shots[0], shot) for shot in shots):
        descriptors = describe(shots, settings.retrieval_model, folder / "descriptors")
        count = settings.ties * (SECOND_TRY_FACTOR if left_out else 1)
        pairs |= tie_pairs(shots, descriptors, count, left_out)
    return pairs


def _match(
    database: FeatureDatabase, pairs: set[Pair], known: dict[Pair, Link]
) -> tuple[dict[Pair, Link], Agreement]:
    note(f"Matching {len(pairs):,} pairs of {len(database.shots):,} images.")
    database.match(pairs)
    if database.settings.pairs == "exhaustive":
        return {}, Agreement(database.verified(pairs), [])
    links = known | database.links(pairs - known.keys())
    return links, agreeing(database.shots, links)
