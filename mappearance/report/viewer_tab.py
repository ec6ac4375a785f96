"""One browser tab: a quick small picture while anything moves, and a full one once it rests."""

import time

import numpy as np
import viser

from mappearance.bundle import Metadata
from mappearance.report.viewer_panel import Panel, paragraphs
from mappearance.report.viewer_stage import Stage, side_by_side
from mappearance.runs.camera_paths import with_long_side

_REST_SECONDS = 0.25
_LARGEST_SHEET = 1920
_AMBER = "#f0b849"


class Tab:
    def __init__(self, stage: Stage, client: viser.ClientHandle) -> None:
        self.stage, self.client, self.panel = stage, client, Panel(stage, client.gui)
        self.metadata: Metadata = {}
        self.conditions: object = None
        self.state: object = None
        self.drafted_at: float | None = None
        """When the picture on show was drafted; None once the full one has replaced it."""

    def refresh(self) -> bool:
        """Draw if there is anything new to show, and say whether there was."""
        panel, seen = self.panel, self.client.camera
        if view := panel.take_jump():
            with self.client.atomic():
                seen.position, seen.look_at, seen.fov = self.stage.eye(view)
        conditions = panel.view.name, panel.changes()
        if conditions != self.conditions:
            self.conditions = conditions
            self._update_conditions()
        pose = np.round([*seen.position, *seen.wxyz, seen.fov], 4).tolist()
        window = seen.image_width, seen.image_height
        state = conditions, pose, window, panel.compare.value, panel.size.value
        if state != self.state and min(window) > 0:
            self.state = state
            self._show(draft=True)
            self.drafted_at = time.monotonic()
        elif self.drafted_at and time.monotonic() - self.drafted_at > _REST_SECONDS:
            self._show(draft=False)
            self.drafted_at = None
        else:
            return False
        return True

    def _update_conditions(self) -> None:
        trained, view = self.stage.trained, self.panel.view
        moment, labels = self.panel.changes()
        self.metadata = trained.almanac.metadata(view.metadata, moment, labels)
        self.panel.conditions.content = paragraphs(
            [trained.almanac.describe(self.metadata)]
        ) + paragraphs(trained.caveats(self.metadata, labels), _AMBER)
        scores = ", ".join(f"{m} {x:.4g}" for m, x in self.stage.scores[view.query].items())
        self.panel.facts.content = paragraphs(
            [f"Taken: {trained.almanac.describe(view.metadata)}", f"Scored as taken: {scores}"]
        )

    def _stands_at_view(self) -> bool:
        seen, eye = self.client.camera, self.stage.eye(self.panel.view)
        gaps = [seen.position - eye.position, seen.look_at - eye.look_at]
        return bool(np.abs(gaps).max() < 2e-3 * np.linalg.norm(eye.look_at - eye.position))

    def _show(self, draft: bool) -> None:
        stage, panel, seen = self.stage, self.panel, self.client.camera
        window = stage.camera(seen, (max(seen.image_width, 1), max(seen.image_height, 1)))
        comparing = panel.compare.value and self._stands_at_view()
        camera = panel.view.camera if comparing else with_long_side(window, int(panel.size.value))
        pixels = (stage.draft if draft else stage.trained.draw)(camera, self.metadata)
        if comparing:
            sheet = with_long_side(window, min(max(window.width, window.height), _LARGEST_SHEET))
            photograph = stage.photographs[panel.view.query].pixels()
            pixels = side_by_side(pixels, photograph, (sheet.width, sheet.height))
        self.client.scene.set_background_image(pixels, "jpeg", jpeg_quality=75 if draft else 95)
