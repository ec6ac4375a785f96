"""The sun of each view, and the shadows that the splats cast in it, kept fresh as they train."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from mappearance.bundle import Metadata
from mappearance.kernels.selection import Everything, Selection
from mappearance.methods import compass
from mappearance.methods.appearance import inputs
from mappearance.methods.splat.shading import Occasion
from mappearance.methods.splat.shadows import sunlight_reaching

if TYPE_CHECKING:
    from mappearance.methods.splat.model import SplatModel

_MOST_SUNS = 48
_SAME_SUN = 0.06  # radians
_FIRST_SHADOWS = 0.15  # of the steps: before that there is no geometry to cast them
_REFRESHES = 6
_TRIAL_VIEWS = 16


class Sun(nn.Module):
    """Training views with nearly the same sun share a row of the splats' table `sunlight`."""

    compass: Tensor
    """The rotation from east, north, up into the scene."""
    training_lights: Tensor

    def __init__(self, model: "SplatModel") -> None:
        super().__init__()
        self.settings = model.settings.appearance
        views = [view.metadata for view in model.bundle.train]
        self.lit = [index for index, view in enumerate(views) if self._shines(view)]
        directions = np.array([inputs.sun_direction(views[index]) for index in self.lit]).reshape(-1, 3)
        groups = _group(directions)
        self.rows = dict(zip(self.lit, groups.tolist(), strict=True))
        self.directions = [directions[groups == row].mean(axis=0) for row in range(groups.max(initial=-1) + 1)]
        self.examples = [views[self.lit[int(np.argmax(groups == row))]] for row in range(len(self.directions))]
        lights = [inputs.sunlight(view) if self._shines(view) else np.zeros(4) for view in views]
        self.register_buffer("training_lights", torch.tensor(np.array(lights)).float(), persistent=False)
        self.up = model.frame.up.numpy().copy()
        found = compass.from_gps(model.bundle, self.up)
        self.has_gps = found is not None
        self.register_buffer("compass", torch.tensor(compass.from_bearing(self.up, 0) if found is None else found))
        self.last: tuple[object, Tensor] | None = None

    def _shines(self, metadata: Metadata) -> bool:
        known = "sun" not in self.settings.without and inputs.sun_direction(metadata) is not None
        return known and inputs.sunlit(metadata) > 0

    def light(self, occasion: Occasion) -> Tensor | None:
        """1 × 4: the way to the sun and a constant, fading at the horizon. None without a sun."""
        if not self.lit or not self._shines(occasion.metadata):
            return None
        if occasion.view is not None:
            return self.training_lights[occasion.view, None]
        return self.training_lights.new_tensor(inputs.sunlight(occasion.metadata))[None]

    def reaching(self, model: "SplatModel", occasion: Occasion, selection: Selection) -> Tensor:
        """1 × selected splats."""
        if occasion.view is not None:
            return selection.fetch(model.splats["sunlight"][self.rows[occasion.view], None])
        return selection.fetch(self._cast(model, inputs.sun_direction(occasion.metadata), occasion.metadata)[None])

    @torch.no_grad()
    def _cast(self, model: "SplatModel", direction: np.ndarray, metadata: Metadata) -> Tensor:
        splats = model.splats.fetch(Everything())
        if not self.settings.shadows:
            return torch.ones_like(splats["opacity_logits"][0])
        shading = model.shading
        _, opacities = shading.modulated(splats, shading.season_code(Occasion(None, metadata)))
        from mappearance.kernels.rasteriser import Gaussians
        gaussians = Gaussians(splats["means"], splats["quats"], splats["log_scales"].exp(), opacities)
        towards = self.compass.cpu().numpy() @ direction
        return sunlight_reaching(gaussians, towards / np.linalg.norm(towards))

    def keep_up(self, model: "SplatModel", step: int) -> None:
        first = int(_FIRST_SHADOWS * model.settings.steps)
        interval = max((model.settings.steps - first) // _REFRESHES, 20)
        if step >= first and (step - first) % interval == 0:
            for row, direction in enumerate(self.directions):
                model.splats["sunlight"][row] = self._cast(model, direction, self.examples[row])

    def notes(self) -> list[str]:
        if not self.lit:
            return ["no training view has a known sun above the horizon: lit by labels alone, without shadows"]
        return []


def _group(directions: np.ndarray) -> np.ndarray:
    """Numbers each direction by its nearest among a few that are spread as widely as can be."""
    groups, gaps = np.zeros(len(directions), int), np.full(len(directions), np.inf)
    for group in range(_MOST_SUNS):
        if gaps.max(initial=0) < _SAME_SUN:
            break
        new_gaps = np.linalg.norm(directions - directions[gaps.argmax()], axis=1)
        groups[new_gaps < gaps], gaps = group, np.minimum(gaps, new_gaps)
    return groups
