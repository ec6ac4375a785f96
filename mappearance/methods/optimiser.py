"""Adam for a model's ordinary parameters, on the kernel that also updates splats."""

from collections.abc import Iterable, Mapping

import torch
from torch import nn

from mappearance.kernels.conventions import BLOCK
from mappearance.kernels.selection import select_all


class Optimiser:
    """Entries without a gradient rest, as suits codes and hash tables that a step rarely touches.

    Parameters that share a rate become views of one table, which one kernel call updates.
    """

    def __init__(self, rates: Iterable[tuple[nn.Parameter, float]]) -> None:
        groups: dict[float, list[nn.Parameter]] = {}
        for parameter, rate in rates:
            groups.setdefault(rate, []).append(parameter)
        self.groups = [(rate, _gather(parameters)) for rate, parameters in groups.items()]
        self.selections = [select_all(tables[0]) for _, tables in self.groups]

    def step(self, factor: float) -> None:
        for (rate, tables), selection in zip(self.groups, self.selections, strict=True):
            selection.adam(tables[0], tables[2:], tables[1], rate * factor)
            tables[1].zero_()

    def state(self) -> dict[str, torch.Tensor]:
        return {f"moments.{place}": tables[2:] for place, (_, tables) in enumerate(self.groups)}

    def restore(self, stored: Mapping[str, torch.Tensor]) -> None:
        for name, moments in self.state().items():
            moments.copy_(stored[name])


def _gather(parameters: list[nn.Parameter]) -> torch.Tensor:
    """Values, gradients and the two moments, each as a table of one row."""
    size = sum(parameter.numel() for parameter in parameters)
    tables = parameters[0].new_zeros(4, 1, size + -size % BLOCK)
    start = 0
    for parameter in parameters:
        value, gradient = tables[:2, 0, start : start + parameter.numel()]
        parameter.data = value.copy_(parameter.detach().flatten()).view_as(parameter)
        parameter.grad = gradient.view_as(parameter).data
        start += parameter.numel()
    return tables
