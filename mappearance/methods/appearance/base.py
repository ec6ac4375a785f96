"""What an appearance model is. Training gives each image a code; a model says how to mix them."""

import pkgutil
from abc import ABC, abstractmethod
from collections import Counter

import numpy as np

from mappearance.bundle import Bundle, Metadata
from mappearance.camera import Camera
from mappearance.errors import UserError
from mappearance.methods.appearance.inputs import input_names
from mappearance.methods.settings import AppearanceSettings

_SAME_LENS = 0.1  # of the focal length: structure from motion finds it only so well


class Appearance(ABC):
    def __init__(self, bundle: Bundle, settings: AppearanceSettings) -> None:
        self.bundle, self.settings = bundle, settings
        self.sessions = np.unique([view.session for view in bundle.train], return_inverse=True)[1]
        """Each training view's session, as a number."""

    @abstractmethod
    def weights(self, metadata: Metadata, camera: Camera | None = None) -> np.ndarray:
        """A weight for each training view, summing to 1. The query's code is their weighted sum."""

    def by_lens(self, among: np.ndarray, camera: Camera | None) -> np.ndarray:
        """Share a weight of 1 among views that metadata cannot tell apart, by field of view.

        Where no device is recorded, the lens is the one sign of which camera took a picture.
        """
        shares = among.astype(float)
        if camera is not None:
            lenses = np.array([_lens(view.camera) for view in self.bundle.train])
            shares *= 1e-3 + np.exp(-np.square((lenses - _lens(camera)) / _SAME_LENS).sum(axis=1))
        return shares / (shares.sum() or 1)

    def fallbacks_for(self, metadata: Metadata) -> list[str]:
        """What was done about each value that is unknown, or that training never showed."""
        return []

    def fallbacks(self) -> list[str]:
        queries = self.bundle.queries
        counts = Counter(line for query in queries for line in self.fallbacks_for(query.metadata))
        return [
            f"{line} ({count} of {len(queries)} queries)" for line, count in sorted(counts.items())
        ]


def _lens(camera: Camera) -> np.ndarray:
    return np.log([camera.fx / camera.width, camera.fy / camera.height])


def load_appearance(bundle: Bundle, settings: AppearanceSettings) -> Appearance:
    known = input_names(bundle)
    if strangers := sorted(set(settings.without) - set(known)):
        raise UserError(
            f"appearance.without names {', '.join(strangers)}, which is no input here. "
            f"The inputs are {', '.join(known)}."
        )
    return pkgutil.resolve_name(settings.model)(bundle, settings)
