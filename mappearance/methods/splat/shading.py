"""Gives each splat its colour and opacity under one appearance."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from mappearance.bundle import Metadata
from mappearance.kernels.selection import Selection
from mappearance.methods.appearance.codes import Modulation, inverse_response, response
from mappearance.methods.trainer import Representation


class Occasion(NamedTuple):
    """The appearance to shade for."""

    code: Tensor
    metadata: Metadata
    view: int | None = None
    """The training view, when it is one."""


class CodedShading(nn.Module):
    """A code mixes each splat's features into its colour."""

    table_rates: ClassVar = {"features": 0.03}

    def __init__(self, model: Representation) -> None:
        super().__init__()
        self.settings = model.settings.appearance
        self.modulation = Modulation(self.settings)

    def starting_tables(self, colours: Tensor) -> dict[str, Tensor]:
        rest = torch.zeros(self.modulation.features - 3, colours.shape[1])
        return {"features": torch.cat([inverse_response(colours), rest])}

    def before_step(self, model: Any, step: int) -> None:
        """For shading that must keep something up to date with the geometry."""

    def forward(
        self, splats: Mapping[str, Tensor], occasion: Occasion, model: Any, selection: Selection
    ) -> tuple[Tensor, Tensor]:
        """sRGB (3 × N) and opacity (N)."""
        logits, opacities = self.surface(splats, occasion)
        return response(logits), opacities

    def surface_code(self, occasion: Occasion) -> Tensor:
        return occasion.code

    def surface(self, splats: Mapping[str, Tensor], occasion: Occasion) -> tuple[Tensor, Tensor]:
        """Log colour (3 × N) and opacity (N)."""
        logits = self.modulation(splats["features"], self.surface_code(occasion))
        logits, opacity_logits = self.modulation.apply_opacity(logits, splats["opacity_logits"])
        return logits, opacity_logits.sigmoid().squeeze(0)

    def notes(self) -> list[str]:
        if self.settings.shading == "physical":
            return [
                "the sun is not known: ran on the labels, as splat-metadata does, without lighting"
            ]
        return []
