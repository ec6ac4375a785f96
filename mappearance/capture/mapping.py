"""From matched pairs to a model, in stages that keep their results."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import pycolmap
from pycolmap import Reconstruction

from mappearance import files
from mappearance.capture.adjust import adjust, without
from mappearance.capture.checks import MAX_GPS_ERROR_M
from mappearance.capture.database import FeatureDatabase
from mappearance.capture.gps import Fixes
from mappearance.capture.pairs import Pair
from mappearance.capture.settings import RegisterSettings
from mappearance.capture.shots import one_walk
from mappearance.capture.workspace import SCRATCH
from mappearance.progress import note

STAGES = {
    "solved": "Solving the poses.",
    "unfolded": "GPS shows a fold. Solving again without the matches that made it.",
    "regrown": "Posing again the images that disagree with their GPS.",
    "extended": "Adding the images that were left out.",
}


class Mapper:
    def __init__(self, database: FeatureDatabase) -> None:
        self.database, self.settings = database, database.settings
        self.fixes = Fixes(database.shots, database.ids)
        self.folds: set[Pair] = set()
        self.plain = self.settings.pairs == "exhaustive"  # COLMAP as it is, to compare with

    def solve(self, pairs: set[Pair]) -> Reconstruction:
        solved, model = self._map("solved", pairs)
        if self.plain:
            return model
        if folds := self.fixes.folds(solved, model, pairs):
            # A frame that its own walk mistakes for another has other false matches too. It could
            # bend the model, so it waits to be added to the finished one.
            shots = self.database.shots
            doubtful = {i for a, b in folds if one_walk(shots[a], shots[b]) for i in (a, b)}
            sound = {pair for pair in pairs - folds if doubtful.isdisjoint(pair)}
            other = self._regrown("unfolded-regrown", self._map("unfolded", sound)[1], sound)
            if self.fixes.agreeing(other) > self.fixes.agreeing(model):  # else the fixes erred
                self.folds = folds
                return other
        return self._regrown("regrown", model, pairs)

    def extend(self, model: Reconstruction, pairs: set[Pair]) -> Reconstruction:
        """An image that needed a second try is not trusted against its fix."""
        extended = self._map("extended", pairs - self.folds, model)[1]
        if self.plain:
            return extended
        far_off = self.fixes.astray(extended, MAX_GPS_ERROR_M)
        extended = without(extended, set(far_off) - set(model.reg_image_ids()))
        return max(extended, model, key=self.fixes.agreeing)

    def _regrown(self, stage: str, model: Reconstruction, pairs: set[Pair]) -> Reconstruction:
        """Add the astray cameras afresh, which brings back matches that the mapper threw out."""
        if not (astray := self.fixes.astray(model)):
            return model
        regrown = self._map(stage, pairs, without(model, astray))[1]
        return max(model, regrown, key=self.fixes.agreeing)

    def _map(
        self, stage: str, pairs: set[Pair], start: Reconstruction | None = None
    ) -> tuple[Reconstruction, Reconstruction]:
        """The mapper's largest model, and the same once GPS has settled it."""
        database, settings = self.database, self.settings
        places = self.fixes.positions.tolist()
        inputs: list[object] = [database.fingerprint, database.ids, sorted(pairs), settings.mapper]
        inputs += [start and [sorted(start.reg_image_ids()), start.num_points3D(), places]]

        def largest() -> Reconstruction:
            note(STAGES[stage.rpartition("-")[2]])
            with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=database.path.parent) as scratch:
                database.write_subset(pairs, Path(scratch, "subset.db"))
                models = _run_mapper(Path(scratch), settings, start).values()
            best = max(models, key=Reconstruction.num_reg_images, default=Reconstruction())
            if best.num_reg_images():
                adjust(best, settings.workers)
            return best

        solved = self._kept(stage, inputs, largest)
        if self.plain:
            return solved, solved
        return solved, self._kept(
            f"{stage}-gps", [inputs, places], lambda: self.fixes.settle(solved, settings.workers)
        )

    def _kept(
        self, stage: str, inputs: object, make: Callable[[], Reconstruction]
    ) -> Reconstruction:
        path = self.database.path.parent / stage / files.digest(inputs)
        if not path.exists():
            model = make()
            shutil.rmtree(path.parent, ignore_errors=True)
            with files.atomic(path) as out:
                out.mkdir()
                model.write(out)
        return Reconstruction(path)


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
