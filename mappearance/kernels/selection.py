"""The splats that one view can see, so that a step costs what it shows and not what is stored.

On a CPU a selection is a list of blocks. On CUDA it is every splat: a list of unknown length
would make the host wait for the device.
"""

import numba
import numpy as np
import torch
from torch import Tensor

from mappearance.kernels.conventions import ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON, BLOCK
from mappearance.kernels.cpu import project, tables
from mappearance.kernels.rasteriser import as_array
from mappearance.kernels.viewpoint import Viewpoint


class Blocks:
    """Tables are float32, contiguous, and a whole number of blocks wide."""

    def __init__(self, blocks: np.ndarray) -> None:
        self.blocks, self.threads = blocks, numba.get_num_threads()

    def fetch(self, table: Tensor) -> Tensor:
        return torch.from_numpy(tables.fetch(table.numpy(), self.blocks, self.threads))

    def add(self, table: Tensor, values: Tensor) -> None:
        blocked = values.view(len(table), -1, BLOCK).numpy()
        table.view(len(table), -1, BLOCK).numpy()[:, self.blocks] += blocked

    def adam(self, table: Tensor, moments: Tensor, gradient: Tensor, rate: float) -> None:
        """One step of Adam, for the entries whose gradient is not zero."""
        arrays = table.numpy(), *moments.numpy(), as_array(gradient)
        tables.adam(*arrays, self.blocks, rate, self.threads)


class Everything:
    def fetch(self, table: Tensor) -> Tensor:
        return table.detach()

    def add(self, table: Tensor, values: Tensor) -> None:
        table += values

    def adam(self, table: Tensor, moments: Tensor, gradient: Tensor, rate: float) -> None:
        from gsplat.cuda._wrapper import adam

        value, pull, first, second = (t.view(-1) for t in (table, gradient.contiguous(), *moments))
        adam(value, pull, first, second, pull != 0, rate, ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON)


Selection = Blocks | Everything


def select(means: Tensor, log_scales: Tensor, view: Viewpoint) -> Selection:
    if means.device.type != "cpu":
        return Everything()
    radii = log_scales.amax(dim=0).exp_()
    shown = project.blocks_in_view(means.numpy(), radii.numpy(), *view.arrays)
    return Blocks(np.flatnonzero(shown))


def select_all(table: Tensor) -> Selection:
    on_cpu = table.device.type == "cpu"
    return Blocks(np.arange(table.shape[1] // BLOCK)) if on_cpu else Everything()
