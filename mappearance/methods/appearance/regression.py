"""Predicts a code as a sum of effects, one for each input, fitted to the training images' codes.

Codes act on the logits of colour, so effects that add here multiply in the picture: snow seen only
by day and lamps seen only in summer make a snowy night.
"""

import numpy as np

from mappearance.bundle import Bundle, Metadata
from mappearance.camera import Camera
from mappearance.methods.appearance import inputs
from mappearance.methods.appearance.base import Appearance
from mappearance.methods.settings import AppearanceSettings

_RIDGE = 0.1
_MOMENT_SECONDS, _FRAME_SECONDS = 1800, 20


class FromMetadata(Appearance):
    def __init__(self, bundle: Bundle, settings: AppearanceSettings) -> None:
        super().__init__(bundle, settings)
        views = [view.metadata for view in bundle.train]
        self.labels = {axis: inputs.label(axis, views) for axis in self.axes() if self.uses(axis)}
        self.design = inputs.Design(self.effects(), views)
        self.cells = inputs.Design([(read, 1.0) for read in self.labels.values()], views)
        self.times = np.array([inputs.seconds(view) for view in views])

        # A session is one observation of an appearance, however many frames it has.
        shares = 1 / np.bincount(self.sessions)[self.sessions]
        self.average = shares / shares.sum()
        rows = self.design.matrix - self.average @ self.design.matrix
        weighted = shares[:, None] * rows
        self.slopes = np.linalg.solve(
            rows.T @ weighted + _RIDGE * np.eye(rows.shape[1]), weighted.T
        )

    def axes(self) -> list[str]:
        return [axis for axis in (*self.bundle.labels, "device") if axis in self.bundle.fields]

    def uses(self, name: str) -> bool:
        return name not in self.settings.without

    def effects(self) -> list[tuple[inputs.Input, float]]:
        """Each input, and how large an effect it is expected to have."""
        # With few sessions labels are confounded; the hour is then the likeliest cause of a change.
        effects = [
            (read, 3.0 if axis == "time_of_day" else 1.0) for axis, read in self.labels.items()
        ]
        if height := self.labels.get("elevation"):
            # Ground and air see other things, so each condition meters differently from them.
            effects += [
                (inputs.product(height, read), 0.3)
                for read in self.labels.values()
                if read is not height
            ]
        if {"weather", "time_of_day"} <= self.labels.keys():  # cloud dims a day and lights a night
            effects.append(
                (inputs.product(self.labels["weather"], self.labels["time_of_day"]), 0.5)
            )
        if self.uses("time_of_year"):
            effects.append((inputs.time_of_year, 0.1 if "season" in self.labels else 0.7))
        if self.uses("clock"):
            effects.append((inputs.clock, 0.05))
        if self.uses("sun"):
            weather = self.labels.get("weather")
            effects.append((inputs.sun_height, 0.3 if "time_of_day" in self.labels else 1.0))
            effects.append(
                (inputs.product(inputs.sunlight, weather) if weather else inputs.sunlight, 0.5)
            )
        if self.uses("exposure") and "exposure" in self.bundle.fields:
            effects.append((inputs.exposure, 1.0))
        return effects

    def weights(self, metadata: Metadata, camera: Camera | None = None) -> np.ndarray:
        """Start from the views of the same moment, or the average, and add what differs."""
        same = self._same_moment(metadata, camera)
        start = same + (1 - same.sum()) * self.average
        return start + (self.design.row(metadata) - start @ self.design.matrix) @ self.slopes

    def _same_moment(self, metadata: Metadata, camera: Camera | None) -> np.ndarray:
        """Training views that share what no input explains, such as that hour's clouds."""
        if not self.uses("moment"):
            return np.zeros(len(self.times))
        gaps = (self.times - inputs.seconds(metadata)) / _MOMENT_SECONDS
        if np.isnan(gaps).all():
            same_labels = (self.cells.matrix == self.cells.row(metadata)).all(axis=1)
            return self.by_lens(same_labels, camera if self.uses("device") else None)
        gaps = np.nan_to_num(gaps, nan=np.inf)
        closeness = np.exp(-np.square(gaps))
        # Within the moment the nearest frames count most: they share the camera's settings.
        sharpened = closeness / (1 + np.square(gaps * _MOMENT_SECONDS / _FRAME_SECONDS))
        return min(closeness.sum(), 1) * sharpened / max(sharpened.sum(), 1e-300)

    def fallbacks_for(self, metadata: Metadata) -> list[str]:
        lines = [
            f"{axis}={metadata[axis]} is not in training"
            if axis in metadata
            else f"{axis} is unknown"
            for axis, read in self.labels.items()
            if read(metadata) is None and any(axis in view.metadata for view in self.bundle.train)
        ]
        if "timestamp" not in metadata and not np.isnan(self.times).all():
            lines.append("timestamp is unknown")
        return [f"{line}: its effect is the training mean" for line in lines]


class FromTimestamp(FromMetadata):
    def axes(self) -> list[str]:
        return []

    def uses(self, name: str) -> bool:
        return name in inputs.TIMED and super().uses(name)
