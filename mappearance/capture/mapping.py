"""From matched pairs to a model, in stages that keep their results."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import pycolmap
from pycolmap import Reconstruction

from mappearance import files
from mappearance.capture.adjust import adjust, prune, without
from mappearance.capture.course import Course
from mappearance.capture.database import FeatureDatabase
from mappearance.capture.gps import Fixes
from mappearance.capture.guided import solve_guided
from mappearance.capture.links import Link
from mappearance.capture.pairs import Pair
from mappearance.capture.settings import RegisterSettings
from mappearance.progress import note

STAGES = {
    "guided": "Solving the poses, guided by GPS.",
    "solved": "Solving the poses from the images alone.",
    "extended": "Adding the images that were left out.",
}


class Mapper:
    def __init__(self, database: FeatureDatabase) -> None:
        self.database, self.settings = database, database.settings
        self.course = Course(database.shots)
        self.fixes = Fixes(self.course, database.ids)
        self.plain = self.settings.pairs == "exhaustive"  # COLMAP as it is, to compare with
        self.guided = False

    def solve(self, links: Mapping[Pair, Link], agreed: set[Pair]) -> Reconstruction:
        if self.settings.mapper == "auto" and not self.plain and self.course.can_guide:
            model = self._kept(
                "guided",
                [sorted(links), sorted(agreed)],
                lambda: solve_guided(self.database, self.course, links, agreed),
            )
            self.guided = model.num_reg_images() > 0
            if self.guided:
                return model
        return self._kept("solved", sorted(agreed), lambda: self._map(agreed))

    def extend(self, model: Reconstruction, pairs: set[Pair]) -> Reconstruction:
        inputs = [sorted(pairs), sorted(model.reg_image_ids()), model.num_points3D()]
        extended = self._kept("extended", inputs, lambda: self._map(pairs, model))
        return max(model, extended, key=Reconstruction.num_reg_images)

    def _map(self, pairs: set[Pair], start: Reconstruction | None = None) -> Reconstruction:
        """The largest model of COLMAP's mapper."""
        with self.database.subset(pairs) as subset:
            models = _run_mapper(subset, self.settings, start, self.guided).values()
        model = max(models, key=Reconstruction.num_reg_images, default=Reconstruction())
        # An image that needed a second try is not trusted against its fix.
        if start and model.num_reg_images() and not self.plain:
            model = without(model, set(self.fixes.astray(model)) - set(start.reg_image_ids()))
        if model.num_reg_images() > (start.num_reg_images() if start else 0):
            if self.plain:
                adjust(model, self.settings.workers)
            else:
                self.fixes.settle(model, self.settings.workers)
                prune(model)
        return model

    def _kept(
        self, stage: str, inputs: object, make: Callable[[], Reconstruction]
    ) -> Reconstruction:
        database, course = self.database, self.course
        known = [course.positions, course.sequence, course.seconds, course.on_foot]
        given = [database.fingerprint, database.ids, self.settings.mapper, self.plain]
        key = files.digest([inputs, given, [array.tolist() for array in known]])
        path = database.path.parent / stage / key
        if not path.exists():
            note(STAGES[stage])
            model = make()
            shutil.rmtree(path.parent, ignore_errors=True)
            with files.atomic(path) as out:
                out.mkdir()
                model.write(out)
        return Reconstruction(path)


def _run_mapper(
    subset: Path, settings: RegisterSettings, start: Reconstruction | None, hold: bool
) -> dict[int, Reconstruction]:
    """With `hold`, the poses of `start` stay: this mapper knows no GPS and lets them drift."""
    scratch = subset.parent
    paths = subset, scratch, scratch / "models"
    if settings.mapper != "incremental" and start is None:
        pycolmap.calibrate_view_graph(paths[0], pycolmap.ViewGraphCalibrationOptions(random_seed=0))
        return pycolmap.global_mapping(
            *paths, pycolmap.GlobalPipelineOptions(num_threads=settings.workers, random_seed=0)
        )
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=settings.workers,
        random_seed=0,
        extract_colors=False,
        min_model_size=3,
        fix_existing_frames=hold,
        load_all_images=hold,  # a posed image may be in none of the pairs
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
