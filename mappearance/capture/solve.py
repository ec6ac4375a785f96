"""From images to poses: choose pairs, match them, drop the look-alikes, and run the mapper."""

import itertools
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pycolmap

from mappearance import files
from mappearance.capture import hloc
from mappearance.capture.agreement import Agreement, agreeing
from mappearance.capture.database import FeatureDatabase
from mappearance.capture.pairs import Pair, neighbour_pairs, tie_pairs
from mappearance.capture.retrieval import describe
from mappearance.capture.settings import RegisterSettings
from mappearance.capture.shots import Shot
from mappearance.capture.workspace import SCRATCH
from mappearance.progress import note

SECOND_TRY_FACTOR = 4
"""Images left out by the first solve get this many times the ties."""


@dataclass(frozen=True)
class Solution:
    model: pycolmap.Reconstruction
    """The largest connected model; empty if there is none."""
    tried: int
    """How many pairs were matched."""
    agreement: Agreement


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
    agreement = _match(database, pairs)
    model = _map(database, agreement.kept, None)

    posed = set(model.reg_image_ids())
    left_out = [index for index, image_id in enumerate(database.ids) if image_id not in posed]
    if posed and left_out:
        pairs |= _candidates(shots, folder, settings, left_out)
        agreement = _match(database, pairs)
        model = _map(database, agreement.kept, model)
    for image in model.images.values():
        image.name = unquote(image.name)
    return Solution(model, len(pairs), agreement)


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
        return {(a, b) for a, b in listed if (a, b) in near or not _one_walk(shots[a], shots[b])}
    if settings.pairs == "exhaustive":
        return set(itertools.combinations(range(len(shots)), 2))
    pairs = neighbour_pairs(shots, settings.neighbours)
    if not all(_one_walk(shots[0], shot) for shot in shots):
        descriptors = describe(shots, settings.retrieval_model, folder / "descriptors")
        count = settings.ties * (SECOND_TRY_FACTOR if left_out else 1)
        pairs |= tie_pairs(shots, descriptors, count, left_out)
    return pairs


def _one_walk(a: Shot, b: Shot) -> bool:
    return a.sequence is not None and a.sequence == b.sequence and not (a.aerial and b.aerial)


def _match(database: FeatureDatabase, pairs: set[Pair]) -> Agreement:
    note(f"Matching {len(pairs):,} pairs of {len(database.shots):,} images.")
    database.match(pairs)
    if database.settings.pairs == "exhaustive":
        return Agreement(database.verified(pairs), [])
    return agreeing(database.shots, database.links(pairs))


def _map(
    database: FeatureDatabase, pairs: Collection[Pair], start: pycolmap.Reconstruction | None
) -> pycolmap.Reconstruction:
    """Solve from nothing, or add images to `start`."""
    settings = database.settings
    inputs = [database.fingerprint, database.ids, sorted(pairs), settings.mapper]
    key = files.digest([inputs, start and sorted(start.reg_image_ids())])
    stage = database.path.parent / ("extended" if start else "solved")
    if not (stage / key).exists():
        note("Adding the images that were left out." if start else "Solving the poses.")
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=stage.parent) as name:
            scratch = Path(name)
            database.write_subset(pairs, scratch / "subset.db")
            models = _run_mapper(scratch, settings, start).values()
        best = max(models, key=lambda m: m.num_reg_images(), default=pycolmap.Reconstruction())
        if best.num_reg_images():
            _polish(best, settings.workers)
        shutil.rmtree(stage, ignore_errors=True)
        with files.atomic(stage / key) as out:
            out.mkdir()
            best.write(out)
    return pycolmap.Reconstruction(stage / key)


def _run_mapper(
    scratch: Path, settings: RegisterSettings, start: pycolmap.Reconstruction | None
) -> dict[int, pycolmap.Reconstruction]:
    paths = scratch / "subset.db", scratch, scratch / "models"
    if settings.mapper == "global" and start is None:
        pycolmap.calibrate_view_graph(paths[0], pycolmap.ViewGraphCalibrationOptions(random_seed=0))
        return pycolmap.global_mapping(
            *paths, pycolmap.GlobalPipelineOptions(num_threads=settings.workers, random_seed=0)
        )
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=settings.workers,
        random_seed=0,
        extract_colors=False,
        min_model_size=3,
        # COLMAP's defaults polish the whole model far more often than its result needs.
        ba_global_frames_ratio=1.4,
        ba_global_points_ratio=1.4,
        ba_global_max_refinements=2,
        ba_global_function_tolerance=1e-4,
        ba_local_max_refinements=1,
        ba_local_function_tolerance=1e-3,
    )
    if start is None:
        return pycolmap.incremental_mapping(*paths, options)
    start.write(scratch)
    return pycolmap.incremental_mapping(*paths, options, input_path=scratch)


def _polish(model: pycolmap.Reconstruction, threads: int) -> None:
    """One adjustment to the end, with a loss that lets the remaining false matches go."""
    options = pycolmap.BundleAdjustmentOptions(print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 0.5
    solver = options.ceres.solver_options
    solver.num_threads, solver.max_num_iterations, solver.function_tolerance = threads, 30, 1e-5
    config = pycolmap.BundleAdjustmentConfig()
    for image_id in model.reg_image_ids():
        config.add_image(image_id)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()
    model.update_point_3d_errors()
