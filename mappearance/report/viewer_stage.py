"""What the viewer's tabs share: the model, the photographs, and the browser's coordinates."""

import math
import time
from functools import cached_property
from typing import NamedTuple

import numpy as np
import viser
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from mappearance.bundle import Metadata
from mappearance.camera import Camera
from mappearance.errors import UserError
from mappearance.progress import warn
from mappearance.runs.camera_paths import pose_of, with_long_side
from mappearance.runs.trained import Trained, View
from mappearance.scene.prepare import Prepared

_UNIT = 5  # viser's keys move 2 a second, so a typical point is 2.5 s away
_DRAFT_SECONDS = 0.07
_SMALLEST_DRAFT = 128
_BACKDROP, _CAPTION = (20, 21, 23), (215, 217, 222)

Size = tuple[int, int]


class Eye(NamedTuple):
    """A camera as viser's orbit controls hold it."""

    position: np.ndarray
    look_at: np.ndarray
    fov: float


class Stage:
    def __init__(self, trained: Trained) -> None:
        self.trained, frame = trained, trained.frame
        self.origin, self.up = frame.origin.cpu().numpy(), frame.up.cpu().numpy()
        self.scale = _UNIT / frame.unit.item()
        self.tests = {name: view for name, view in trained.views.items() if view.query}
        self.first = trained.find_views([])[0]
        self.draft_side = float(2 * _SMALLEST_DRAFT)
        self.photographs: dict[str, Prepared] = {}
        try:
            self.photographs = trained.fold.frozen.truth()
        except UserError as error:
            warn(f"The viewer shows no photographs. {error}")
        # The first picture loads the kernels, which would pass for a slow machine.
        trained.draw(with_long_side(self.first.camera, _SMALLEST_DRAFT), self.first.metadata)

    def set_up(self, server: viser.ViserServer) -> None:
        server.scene.set_up_direction(self.up)
        start = server.initial_camera
        start.position, start.look_at, start.fov = self.eye(self.first)

    def eye(self, view: View) -> Eye:
        camera = view.camera.recentred(self.origin, self.scale)
        reach = max(-camera.centre @ camera.forward, _UNIT)  # level with the scene's middle
        fov = 2 * math.atan(camera.height / 2 / camera.fy)
        return Eye(camera.centre, camera.centre + reach * camera.forward, fov)

    def camera(self, seen: viser.CameraHandle, size: Size) -> Camera:
        """The browser's camera, in the bundle's coordinates. Both use OpenCV's axes."""
        rotation = Rotation.from_quat(seen.wxyz, scalar_first=True).as_matrix().T
        pose = pose_of(rotation, self.origin + seen.position / self.scale)
        width, height = size
        focal = height / 2 / math.tan(seen.fov / 2)
        return Camera(width, height, focal, focal, width / 2, height / 2, pose)

    def draft(self, camera: Camera, metadata: Metadata) -> np.ndarray:
        """As large as keeps up with the mouse."""
        side = min(self.draft_side, max(camera.width, camera.height))
        started = time.perf_counter()
        pixels = self.trained.draw(with_long_side(camera, round(side)), metadata)
        spare = _DRAFT_SECONDS / (time.perf_counter() - started)
        self.draft_side = max(side * min(spare, 4) ** 0.25, _SMALLEST_DRAFT)
        return pixels

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        return self.trained.fold.scores[self.trained.job.key].metrics


def side_by_side(render: np.ndarray, photograph: np.ndarray, window: Size) -> np.ndarray:
    """The two with captions, beside or above each other: whichever shows them larger."""
    (height, width), margin = photograph.shape[:2], max(min(window) // 24, 1)

    def room(columns: int, rows: int) -> tuple[float, int, int]:
        across = (window[0] - (columns + 1) * margin / 3) / columns / width
        return min(across, (window[1] - (rows + 1 / 3) * margin) / rows / height), columns, rows

    factor, columns, rows = max(room(2, 1), room(1, 2))
    size = max(int(width * factor), 1), max(int(height * factor), 1)
    steps = size[0] + margin // 3, size[1] + margin
    left = (window[0] - columns * steps[0] + margin // 3) // 2
    top = (window[1] - rows * steps[1] - margin // 3) // 2 + margin
    sheet, font = Image.new("RGB", window, _BACKDROP), ImageFont.load_default(max(margin // 2, 8))
    for index, (caption, pixels) in enumerate({"Render": render, "Photograph": photograph}.items()):
        x, y = left + index % columns * steps[0], top + index // columns * steps[1]
        sheet.paste(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC), (x, y))
        ImageDraw.Draw(sheet).text((x, y - margin // 4), caption, _CAPTION, font, anchor="ls")
    return np.asarray(sheet)
