"""Physical shading: seasonal albedo × (sky + sun with cast shadows + lamps), then the camera."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mappearance.bundle import Bundle, Metadata
from mappearance.kernels.selection import Selection
from mappearance.methods.appearance import inputs
from mappearance.methods.appearance.codes import GAMMA, response
from mappearance.methods.settings import AppearanceSettings
from mappearance.methods.splat.shading import CodedShading, Occasion
from mappearance.methods.splat.sun import Sun

if TYPE_CHECKING:
    from mappearance.methods.splat.model import SplatModel

_SKY_FEATURES = 4
_LAMPS_OFF_ABOVE = 6  # degrees of the sun's elevation


class PhysicalShading(CodedShading):
    """Albedo and opacity follow the season alone. A view's code sets its lights, and so holds its
    exposure and white balance, which scale them all."""

    table_rates: ClassVar = {"features": 0.015, "normals": 0.008, "sky_light": 0.008, "lamps": 0.06}
    rates: ClassVar = {"seasons": 0.005, "lights": 0.002}
    training_seasons: Tensor

    def __init__(self, model: "SplatModel") -> None:
        super().__init__(model)
        views = [view.metadata for view in model.bundle.train]
        seasonal = {
            "season": (inputs.label("season", views), 1.0),
            "time_of_year": (inputs.time_of_year, 0.1),
        }
        used = [effect for name, effect in seasonal.items() if name not in self.settings.without]
        self.calendar = inputs.Design(used, views)
        self.register_buffer(
            "training_seasons", torch.tensor(self.calendar.matrix).float(), persistent=False
        )
        size = self.settings.code_size
        self.seasons = nn.Parameter(0.1 * torch.randn(size, self.calendar.matrix.shape[1]))
        # For each colour: the sky's response to each of its features; levels of sky, sun and lamps.
        lights = torch.randn(3, _SKY_FEATURES + 3, size) * size**-0.5
        lights[:, :_SKY_FEATURES, 0], lights[:, _SKY_FEATURES:, 0] = 0, GAMMA
        self.lights = nn.Parameter(lights)
        self.sun = Sun(model)

    def starting_tables(self, colours: Tensor) -> dict[str, Tensor]:
        count = colours.shape[1]
        return super().starting_tables(colours) | {
            "normals": torch.tensor([0, 0, 0.5, 0.3])[:, None].repeat(1, count),
            "sky_light": torch.zeros(_SKY_FEATURES, count),
            "lamps": torch.tensor([-1.0, -6])[:, None].repeat(1, count),
            "sunlight": torch.ones(len(self.sun.groups), count),
        }

    def before_step(self, model: "SplatModel", step: int) -> None:
        self.sun.keep_up(model, step)

    def forward(
        self,
        splats: Mapping[str, Tensor],
        occasion: Occasion,
        model: "SplatModel",
        selection: Selection,
    ) -> tuple[Tensor, Tensor]:
        log_albedo, opacities = self.surface(splats, occasion)
        mixing, sky, sun, lamp = (self.lights @ occasion.code).split(
            [_SKY_FEATURES, 1, 1, 1], dim=1
        )
        light = torch.addmm(sky - 0.5, mixing, splats["sky_light"]).exp()
        if (direct := self.sun.light(occasion)) is not None:
            facing = nn.functional.leaky_relu(direct @ splats["normals"], 0.02).abs()
            light = torch.addcmul(
                light, sun.exp(), facing * self.sun.reaching(model, occasion, selection)
            )
        albedo = (GAMMA * log_albedo).exp()
        if lamps_on := _lamps_on(occasion.metadata):
            lit, glow = splats["lamps"].exp().split(1)
            level = lamps_on * lamp.exp()
            radiance = torch.addcmul(albedo * torch.addcmul(light, level, lit), level, glow)
        else:
            radiance = albedo * light
        return response(radiance.clamp(min=1e-12).log() / GAMMA), opacities

    def surface_code(self, occasion: Occasion) -> Tensor:
        if occasion.view is not None:
            return self.seasons @ self.training_seasons[occasion.view]
        return self.seasons @ self.seasons.new_tensor(self.calendar.bounded_row(occasion.metadata))

    def notes(self) -> list[str]:
        return self.sun.notes()


def _lamps_on(metadata: Metadata) -> float:
    elevation = metadata.get("sun_elevation", _LAMPS_OFF_ABOVE)
    return float(np.clip((_LAMPS_OFF_ABOVE - elevation) / 3, 0, 1))


def knows_the_sun(bundle: Bundle, settings: AppearanceSettings) -> bool:
    """Without it there is no telling sun from sky from lamps, and a free code does better."""
    given = "sun_elevation" in bundle.fields and "sun" not in settings.without
    return given and any("sun_elevation" in view.metadata for view in bundle.train)
