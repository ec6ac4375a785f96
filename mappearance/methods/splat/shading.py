"""Gives each splat its colour and opacity under one appearance."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from mappearance.bundle import Metadata
from mappearance.kernels.selection import Selection
from mappearance.methods.appearance.codes import Modulation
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
        return {"features": torch.cat([colours.logit(), rest])}

    def before_step(self, model: Any, step: int) -> None:
        """For shading that must keep something up to date with the geometry."""

    def forward(
        self, splats: Mapping[str, Tensor], occasion: Occasion, model: Any, selection: Selection
    ) -> tuple[Tensor, Tensor]:
        """sRGB (3 × N) and opacity (N)."""
        logits, opacities = self.modulated(splats, occasion.code)
        return logits.sigmoid(), opacities

    def modulated(self, splats: Mapping[str, Tensor], code: Tensor) -> tuple[Tensor, Tensor]:
        logits, opacity_logits = self.modulation(splats["features"], code), splats["opacity_logits"]
        if self.modulation.driven:
            logits, change = logits.split([3, 1])
            if self.settings.opacity:
                opacity_logits = opacity_logits + change
        return logits, opacity_logits.sigmoid().squeeze(0)

    def notes(self) -> list[str]:
        return []
