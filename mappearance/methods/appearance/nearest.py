"""The codes of the training session that is nearest in condition, or in time."""

from collections.abc import Collection

import numpy as np

from mappearance.bundle import Bundle, Metadata
from mappearance.camera import Camera
from mappearance.methods.appearance import inputs
from mappearance.methods.appearance.base import Appearance
from mappearance.methods.settings import AppearanceSettings

# The hour changes a picture more than the season does; height and camera only break ties.
_LABEL_SCALES = {"time_of_day": 2.0, "elevation": 0.05, "device": 0.2}


class ConditionDistance:
    """How far a query's conditions are from each training view's; a label that differs adds 2."""

    def __init__(self, bundle: Bundle, without: Collection[str] = ()) -> None:
        views = [view.metadata for view in bundle.train]
        chosen: list[tuple[str, inputs.Input, float]] = [
            ("time_of_year", inputs.time_of_year, 0.3),
            ("sun", inputs.sun_height, 1.0),
            ("sun", inputs.sunlight, 0.5),
        ]
        for axis in (*bundle.labels, "device"):
            if axis in bundle.fields:
                chosen.append((axis, inputs.label(axis, views), _LABEL_SCALES.get(axis, 1.0)))
        used = [(read, scale) for name, read, scale in chosen if name not in without]
        self.design = inputs.Design(used, views)

    def __call__(self, metadata: Metadata) -> np.ndarray:
        return np.square(self.design.matrix - self.design.row(metadata)).sum(axis=1)


class Nearest(Appearance):
    def __init__(self, bundle: Bundle, settings: AppearanceSettings) -> None:
        super().__init__(bundle, settings)
        self.distance = ConditionDistance(bundle, settings.without)
        views = [view.metadata for view in bundle.train]
        self.times = np.array([inputs.seconds(view) for view in views])
        self.axes = [axis for axis in ("device", "elevation") if axis not in settings.without]
        self.vantages = np.array(
            [[view.get(axis, "") for axis in self.axes] for view in views], str
        )

    def weights(self, metadata: Metadata, camera: Camera | None = None) -> np.ndarray:
        distances = self.distance(metadata)
        if self.settings.nearest_by == "time" and self._timed(metadata):
            distances = np.nan_to_num(np.abs(self.times - inputs.seconds(metadata)), nan=np.inf)
        tied = np.unique(self.sessions[distances <= distances.min() + 1e-9])
        # A session's phone and drone differ in exposure and response, so keep to the like views.
        unlike = np.zeros(len(self.times))
        for axis, values in zip(self.axes, self.vantages.T, strict=True):
            if axis in metadata:
                unlike += values != metadata[axis]
        unlike[~np.isin(self.sessions, tied)] = np.inf
        return self.by_lens(unlike == unlike.min(), camera if len(tied) > 1 else None)

    def fallbacks_for(self, metadata: Metadata) -> list[str]:
        if self.settings.nearest_by == "time" and not self._timed(metadata):
            return ["no time to compare: took the session nearest in condition"]
        return []

    def _timed(self, metadata: Metadata) -> bool:
        return "timestamp" in metadata and not np.isnan(self.times).all()
