"""The sun of each view, and the shadows that the splats cast in it, kept fresh as they train."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from mappearance.bundle import Metadata
from mappearance.kernels.selection import Selection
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
_FEWEST_STEPS = 20
_TRIAL_SUNS, _TRIAL_VIEWS = 6, 8


class Sun(nn.Module):
    """Training views with nearly the same sun share a row of the splats' table `sunlight`."""

    compass: Tensor
    """The rotation from east, north, up into the scene."""
    training_lights: Tensor

    def __init__(self, model: "SplatModel") -> None:
        super().__init__()
        self.settings = model.settings.appearance
        views = [view.metadata for view in model.bundle.train]
        lights = np.array([self._light(view) for view in views])
        self.register_buffer("training_lights", torch.tensor(lights).float(), persistent=False)
        lit = np.flatnonzero(lights[:, 3])
        rows = _group(lights[lit, :3] / lights[lit, 3:])
        self.rows = dict(zip(lit.tolist(), rows.tolist(), strict=True))
        self.groups = [lit[rows == row].tolist() for row in np.unique(rows)]
        self.up = model.frame.up.numpy().copy()
        from_gps = compass.from_gps(model.bundle, self.up)
        self.has_gps = from_gps is not None
        rotation = compass.from_bearing(self.up, 0) if from_gps is None else from_gps
        self.register_buffer("compass", torch.tensor(rotation))
        queries = model.bundle.queries
        self.sunless_queries = sum("sun_elevation" not in query.metadata for query in queries)
        self.last_cast: tuple[Metadata, Tensor] | None = None

    def _light(self, metadata: Metadata) -> np.ndarray:
        light = inputs.sunlight(metadata)
        return np.zeros(4) if light is None else light

    def light(self, occasion: Occasion) -> Tensor | None:
        """1 × 4: the way to the sun and a constant, fading at the horizon. None without a sun."""
        if occasion.view is not None:
            return self.training_lights[occasion.view, None] if occasion.view in self.rows else None
        light = self._light(occasion.metadata)
        return self.training_lights.new_tensor(light)[None] if self.rows and light[3] else None

    def reaching(self, model: "SplatModel", occasion: Occasion, selection: Selection) -> Tensor:
        """1 × selected splats."""
        if occasion.view is not None:
            return selection.fetch(model.splats["sunlight"][self.rows[occasion.view], None])
        if not self.last_cast or self.last_cast[0] != occasion.metadata:
            self.last_cast = dict(occasion.metadata), self._cast(model, occasion)
        return selection.fetch(self.last_cast[1][None])

    def _cast(self, model: "SplatModel", occasion: Occasion) -> Tensor:
        if not self.settings.shadows:
            return torch.ones(len(model.splats), device=model.device)
        light = self._light(occasion.metadata)
        east_north_up = light[:3] / light[3]
        towards_sun = self.compass.cpu().numpy() @ east_north_up
        return sunlight_reaching(model.geometry(occasion), towards_sun, east_north_up[2])

    def keep_up(self, model: "SplatModel", step: int) -> None:
        first = int(_FIRST_SHADOWS * model.settings.steps)
        interval = max((model.settings.steps - first) // _REFRESHES, _FEWEST_STEPS)
        if step < first or (step - first) % interval or not self.settings.shadows:
            return
        if step == first and self.groups and not self.has_gps:
            self._find_north(model)
        for row in range(len(self.groups)):
            self._refresh(model, row)

    @torch.no_grad()
    def _refresh(self, model: "SplatModel", row: int) -> None:
        middle = self.groups[row][len(self.groups[row]) // 2]
        model.splats["sunlight"][row] = self._cast(model, model.training_occasion(middle)[0])

    @torch.no_grad()
    def _find_north(self, model: "SplatModel") -> None:
        """Turn the compass to where the shadows best explain the training photographs."""
        trials = {
            row: _spaced(self.groups[row], _TRIAL_VIEWS)
            for row in _spaced(list(range(len(self.groups))), _TRIAL_SUNS)
        }
        targets = {
            index: torch.from_numpy(model.bundle.train[index].pixels())
            .to(model.device)
            .permute(2, 0, 1)
            / 255
            for indices in trials.values()
            for index in indices
        }

        def turn_to(bearing: float) -> None:
            self.compass.copy_(torch.from_numpy(compass.from_bearing(self.up, bearing)))

        def misfit(bearing: float) -> float:
            turn_to(bearing)
            total = 0.0
            for row, indices in trials.items():
                self._refresh(model, row)
                for index in indices:
                    image = model.picture(
                        model.views[index], model.training_occasion(index)[0]
                    ).image
                    # Any shadow darkens a model that has had none, so compare shapes, not levels.
                    total -= torch.cosine_similarity(
                        image.flatten(), targets[index].flatten(), dim=0
                    ).item()
            return total

        best = min(range(0, 360, 24), key=misfit)
        turn_to(min(range(best - 12, best + 13, 4), key=misfit))

    def notes(self) -> list[str]:
        notes = []
        if self.groups and self.settings.shadows and not self.has_gps:
            notes.append("the cameras' GPS gives no north: it was found from the training shadows")
        if self.sunless_queries:
            notes.append(f"{self.sunless_queries} queries have no sun: each took a like view's")
        return notes


def _spaced(items: list[int], most: int) -> list[int]:
    return items[:: -(-len(items) // most)]


def _group(directions: np.ndarray) -> np.ndarray:
    """Numbers each direction by its nearest among a few that are spread as widely as can be."""
    groups, gaps = np.zeros(len(directions), int), np.full(len(directions), np.inf)
    for group in range(_MOST_SUNS):
        if gaps.max(initial=0) < _SAME_SUN:
            break
        new_gaps = np.linalg.norm(directions - directions[gaps.argmax()], axis=1)
        groups[new_gaps < gaps], gaps = group, np.minimum(gaps, new_gaps)
    return groups
