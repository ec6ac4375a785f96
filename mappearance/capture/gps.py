"""What each image's GPS fix can settle in a solved model: drift, and folds.

The images have the last word. A fix counts for little beside a match, and a repair that GPS
suggests is kept only if the images agree with it.
"""

import copy
from collections.abc import Sequence

import numpy as np
import pycolmap

from mappearance.capture.adjust import adjust, fitting_points, retriangulate, without
from mappearance.capture.pairs import Pair
from mappearance.capture.shots import Shot, positions_of
from mappearance.capture.upright import Poses, placement

SIGMA_M = 3.0
UNKNOWN_SIGMA_M = 1000.0
ASTRAY_M = 5.0
FOLD_RATIO, FOLD_SLACK_M = 1.5, 10.0
FEWEST_SHARED = 5
KEPT_SHARE = 0.5
"""Of its fitting points, which a camera must keep when it is moved to its fix."""


class Fixes:
    def __init__(self, shots: Sequence[Shot], image_ids: Sequence[int]) -> None:
        self.positions, self.ids = positions_of(shots), list(image_ids)

    def settle(self, model: pycolmap.Reconstruction, threads: int) -> pycolmap.Reconstruction:
        """Take the drift out of stretches that few matches hold."""
        if not (move := self._onto_map(model)):
            return model
        model = copy.deepcopy(model)
        model.transform(move)
        adjust(model, threads, self._priors(model))
        if not (astray := self.astray(model)):
            return model
        # Such a stretch can be too far off to slide back, but its rotations are usually right.
        moved = copy.deepcopy(model)
        targets = dict(zip(self.ids, self._targets(model), strict=True))
        for image_id in astray:
            image = moved.images[image_id]
            frame, rotation = moved.frames[image.frame_id], image.cam_from_world().rotation
            frame.rig_from_world = pycolmap.Rigid3d(rotation, -(rotation * targets[image_id]))
        retriangulate(moved, astray)
        for rough in (True, False):
            adjust(moved, threads, self._priors(moved), rough=rough)
        unfit = [
            i
            for i in astray
            if len(fitting_points(moved, i)) <= KEPT_SHARE * len(fitting_points(model, i))
        ]
        return max(model, without(moved, unfit), key=self.agreeing)

    def folds(
        self, solved: pycolmap.Reconstruction, settled: pycolmap.Reconstruction, pairs: set[Pair]
    ) -> set[Pair]:
        """The pairs that the mapper put far closer together than GPS does, and that do not still
        see the same points once they stand apart, as those of a stretch that only shrank do."""
        suspects = self._too_close(solved, pairs)
        points = {i: fitting_points(settled, self.ids[i]) for i in set().union(*suspects)}
        unshared = {(a, b) for a, b in suspects if len(points[a] & points[b]) < FEWEST_SHARED}
        return self._too_close(settled, pairs) | unshared

    def errors(self, model: pycolmap.Reconstruction) -> np.ndarray:
        """Metres on the map between each camera and its fix; NaN without either."""
        return np.linalg.norm((self._placed(model) - self.positions)[:, :2], axis=1)

    def astray(self, model: pycolmap.Reconstruction, metres: float = ASTRAY_M) -> list[int]:
        return [self.ids[i] for i in np.flatnonzero(self.errors(model) > metres).tolist()]

    def agreeing(self, model: pycolmap.Reconstruction) -> int:
        return int((self.errors(model) <= ASTRAY_M).sum())

    def _too_close(self, model: pycolmap.Reconstruction, pairs: set[Pair]) -> set[Pair]:
        centres, places = self._placed(model)[:, :2], self.positions[:, :2]
        return {
            (a, b)
            for a, b in pairs
            if np.linalg.norm(places[a] - places[b])
            > FOLD_RATIO * np.linalg.norm(centres[a] - centres[b]) + FOLD_SLACK_M
        }

    def _poses(self, model: pycolmap.Reconstruction) -> Poses:
        names = {image_id: image.name for image_id, image in model.images.items()}
        return Poses.of(model, [names.get(image_id, "") for image_id in self.ids])

    def _onto_map(self, model: pycolmap.Reconstruction) -> pycolmap.Sim3d | None:
        if not model.num_reg_images():
            return None
        move, in_metres = placement(self._poses(model), self.positions)
        return move if in_metres else None

    def _placed(self, model: pycolmap.Reconstruction) -> np.ndarray:
        move = self._onto_map(model)
        return move * self._poses(model).centres if move else np.full_like(self.positions, np.nan)

    def _targets(self, model: pycolmap.Reconstruction) -> np.ndarray:
        """The fixes, with the model's own height where none was recorded."""
        return np.where(np.isnan(self.positions), self._poses(model).centres, self.positions)

    def _priors(self, model: pycolmap.Reconstruction) -> list[pycolmap.PosePrior]:
        posed, targets = self._poses(model).known, self._targets(model)
        sigmas = np.where(np.isnan(self.positions), UNKNOWN_SIGMA_M, SIGMA_M)
        return [
            pycolmap.PosePrior(
                pose_prior_id=self.ids[index],
                corr_data_id=model.images[self.ids[index]].data_id,
                position=targets[index],
                position_covariance=np.diag(sigmas[index] ** 2),
                coordinate_system=pycolmap.PosePriorCoordinateSystem.CARTESIAN,
            )
            for index in np.flatnonzero(posed & np.isfinite(self.positions[:, 0])).tolist()
        ]
