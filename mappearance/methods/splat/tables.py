"""The splats' parameters: named tables with one splat to a column, and their optimiser state."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from mappearance.kernels.conventions import BLOCK
from mappearance.kernels.selection import Selection


class SplatTables(nn.Module):
    """Buffers rather than parameters: only the columns that a view selects enter the graph."""

    def __init__(self, tables: Mapping[str, Tensor], trained: Mapping[str, float]) -> None:
        super().__init__()
        self.trained = trained
        """The learning rate of each table that has one."""
        for name, table in tables.items():
            self.register_buffer(name, table.float().contiguous())
        for name in trained:
            self.register_buffer(f"{name}_moments", torch.zeros(2, *tables[name].shape))

    def __getitem__(self, name: str) -> Tensor:
        return self.get_buffer(name)

    def __len__(self) -> int:
        return self["means"].shape[1]

    def fetch(self, selection: Selection) -> dict[str, Tensor]:
        grad = torch.is_grad_enabled()
        return {name: selection.fetch(self[name]).requires_grad_(grad) for name in self.trained}

    def update(
        self, selection: Selection, fetched: Mapping[str, Tensor], factors: Mapping[str, float]
    ) -> None:
        for name, rate in self.trained.items():
            if (gradient := fetched[name].grad) is not None:
                selection.adam(self[name], self[f"{name}_moments"], gradient, rate * factors[name])

    def keep(self, columns: Tensor) -> None:
        """Rebuild every table from these columns, which may repeat."""
        for name, table in list(self.named_buffers()):
            setattr(self, name, table.gather(-1, columns.expand(*table.shape[:-1], -1)))

    def drop_moments(self) -> None:
        for name in self.trained:
            delattr(self, f"{name}_moments")

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """Take the stored number of splats; torch then checks every other size."""
        if f"{prefix}means_moments" not in state_dict:
            self.drop_moments()
        count = state_dict.get(f"{prefix}means", self["means"]).shape[-1] // BLOCK * BLOCK
        self.keep(torch.zeros(count, dtype=torch.long, device=self["means"].device))
        super()._load_from_state_dict(state_dict, prefix, *rest)


def spatial_order(means: Tensor) -> Tensor:
    """Sorts splats along a Z-curve, so that a block's splats are seen together or not at all."""
    cells = (means / (2 + means.abs()) * 511 + 512).long().clamp(0, 1023)
    for shift, mask in ((16, 0x30000FF), (8, 0x300F00F), (4, 0x30C30C3), (2, 0x9249249)):
        cells = (cells | cells << shift) & mask
    return (cells[0] | cells[1] << 1 | cells[2] << 2).argsort(stable=True)
