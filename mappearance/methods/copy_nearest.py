"""The floor of every table: the training photograph nearest in pose and condition."""

import numpy as np
from PIL import Image

from mappearance.bundle import Bundle, Query
from mappearance.methods.appearance.nearest import ConditionDistance
from mappearance.methods.interface import Setup


class CopyNearest:
    def __init__(self, setup: Setup) -> None:
        pass

    def train(self, bundle: Bundle) -> None:
        self.views = bundle.train
        self.condition_distance = ConditionDistance(bundle)
        self.centres = np.array([view.camera.centre for view in self.views])
        self.axes = np.array([view.camera.world_to_camera[:3, :3] for view in self.views])
        self.spread = np.linalg.norm(self.centres.std(axis=0)) or 1.0

    def render(self, query: Query) -> np.ndarray:
        camera = query.camera
        moved = np.linalg.norm(self.centres - camera.centre, axis=1) / self.spread
        turned = np.linalg.norm(self.axes - camera.world_to_camera[:3, :3], axis=(1, 2))
        distances = moved + turned + self.condition_distance(query.metadata)
        photograph = Image.fromarray(self.views[int(distances.argmin())].pixels())
        return np.asarray(
            photograph.resize((camera.width, camera.height), Image.Resampling.LANCZOS)
        )
