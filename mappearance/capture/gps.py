"""Each image's GPS fix beside a solved model. A fix counts for little beside a match."""

from collections.abc import Sequence

import numpy as np
import pycolmap

from mappearance.capture.adjust import SLACK_PIXELS, adjust
from mappearance.capture.checks import MAX_GPS_ERROR_M
from mappearance.capture.course import Course
from mappearance.capture.upright import Poses, placement

UNKNOWN_SIGMA_M = 1000.0


class Fixes:
    def __init__(self, course: Course, image_ids: Sequence[int]) -> None:
        self.positions, self.sigmas, self.ids = course.positions, course.sigmas, list(image_ids)

    def settle(
        self, model: pycolmap.Reconstruction, threads: int, slack: float = SLACK_PIXELS
    ) -> None:
        """Adjust the model, with its fixes taking the drift out of stretches that little holds."""
        if move := self._onto_map(model):
            model.transform(move)
        adjust(model, threads, self._priors(model) if move else (), slack)

    def astray(self, model: pycolmap.Reconstruction) -> list[int]:
        """The images that stand far from their fixes; a noisy receiver is given more room."""
        if not (move := self._onto_map(model)):
            return []
        offsets = (move * self._poses(model).centres - self.positions)[:, :2]
        far = np.linalg.norm(offsets, axis=1) > np.maximum(self.sigmas, MAX_GPS_ERROR_M)
        return [self.ids[i] for i in np.flatnonzero(far)]

    def _poses(self, model: pycolmap.Reconstruction) -> Poses:
        names = {image_id: image.name for image_id, image in model.images.items()}
        return Poses.of(model, [names.get(image_id, "") for image_id in self.ids])

    def _onto_map(self, model: pycolmap.Reconstruction) -> pycolmap.Sim3d | None:
        move, in_metres = placement(self._poses(model), self.positions)
        return move if in_metres else None

    def _priors(self, model: pycolmap.Reconstruction) -> list[pycolmap.PosePrior]:
        poses, unknown = self._poses(model), np.isnan(self.positions)
        targets = np.where(unknown, poses.centres, self.positions)
        sigmas = np.where(unknown, UNKNOWN_SIGMA_M, self.sigmas[:, None])
        return [
            pycolmap.PosePrior(
                pose_prior_id=self.ids[index],
                corr_data_id=model.images[self.ids[index]].data_id,
                position=targets[index],
                position_covariance=np.diag(sigmas[index] ** 2),
                coordinate_system=pycolmap.PosePriorCoordinateSystem.CARTESIAN,
            )
            for index in np.flatnonzero(poses.known & ~unknown[:, 0]).tolist()
        ]
