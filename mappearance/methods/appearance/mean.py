"""The mean of the training images' codes, whatever the query."""

import numpy as np

from mappearance.bundle import Metadata
from mappearance.methods.appearance.base import Appearance


class Mean(Appearance):
    def weights(self, metadata: Metadata) -> np.ndarray:
        return np.full(len(self.bundle.train), 1 / len(self.bundle.train))
