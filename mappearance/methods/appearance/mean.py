"""The mean of the training images' codes, whatever the query."""

import numpy as np

from mappearance.bundle import Metadata
from mappearance.camera import Camera
from mappearance.methods.appearance.base import Appearance


class Mean(Appearance):
    def weights(self, metadata: Metadata, camera: Camera | None = None) -> np.ndarray:
        return np.full(len(self.bundle.train), 1 / len(self.bundle.train))
