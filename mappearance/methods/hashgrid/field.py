"""The networks of the radiance field, over space contracted into a cube."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from mappearance.kernels.hash_encoding import HashEncoding
from mappearance.methods import harmonics
from mappearance.methods.settings import HashgridSettings

_FINEST = 2048
_HIDDEN, _SURFACE, _HEAD = 64, 15, 32
_DIRECTION_DEGREE = 2


class Layer(nn.Linear):
    rates: ClassVar = {"weight": 0.005, "bias": 0.005}


class Grid(nn.Module):
    rates: ClassVar = {"table": 0.02}

    def __init__(self, levels: int, finest: int, log2_rows: int) -> None:
        super().__init__()
        # Rounded so that no level's scale lies near a whole number, where devices could differ.
        growth = round((finest / 16) ** (1 / (levels - 1)), 2) - 0.013
        self.encoding = HashEncoding(levels, growth, log2_rows)
        self.table = nn.Parameter(torch.empty(self.encoding.size).uniform_(-1e-4, 1e-4))

    def forward(self, points: Tensor) -> Tensor:
        return self.encoding(points, self.table)


def contract(points: Tensor) -> Tensor:
    """3 × N anywhere to N × 3 in the unit cube, of which the cube within ±1 fills the middle."""
    reach = points.abs().amax(dim=0).clamp_(min=1).reciprocal_()
    return (points * ((2 - reach) * reach / 4) + 0.5).T.contiguous()


class Proposal(nn.Module):
    """A coarse density that says where the field is worth sampling."""

    def __init__(self, settings: HashgridSettings) -> None:
        super().__init__()
        self.grid = Grid(levels=4, finest=256, log2_rows=settings.log2_rows - 1)
        self.readout = Layer(self.grid.encoding.width, 1)

    def forward(self, points: Tensor) -> Tensor:
        return self.readout(self.grid(points)).squeeze(1)


class Field(nn.Module):
    def __init__(self, settings: HashgridSettings, features: int) -> None:
        super().__init__()
        self.grid = Grid(settings.levels, _FINEST, settings.log2_rows)
        self.trunk = nn.Sequential(
            Layer(self.grid.encoding.width, _HIDDEN),
            nn.ReLU(inplace=True),
            Layer(_HIDDEN, 1 + _SURFACE),
        )
        self.from_surface = Layer(_SURFACE, _HEAD, bias=False)
        self.from_direction = Layer(harmonics.count(_DIRECTION_DEGREE), _HEAD)
        self.head = Layer(_HEAD, features)

    def forward(self, points: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
        """Log density (N), and the features (N × F) that appearance turns into colour.

        `directions` is 3 × rays, and each ray's samples follow one another in `points`.
        """
        log_density, surface = self.trunk(self.grid(points)).split([1, _SURFACE], dim=1)
        seen_from = self.from_direction(harmonics.harmonics(directions, _DIRECTION_DEGREE).T)
        hidden = self.from_surface(surface).view(len(seen_from), -1, _HEAD) + seen_from[:, None]
        return log_density.squeeze(1), self.head(hidden.relu_().flatten(end_dim=1))
