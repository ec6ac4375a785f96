import sys

import numba
import numpy as np
import pytest
import torch

from mappearance.kernels.conventions import BLOCK
from mappearance.kernels.selection import Blocks, select_all
from tests.kernels.test_rasteriser import DEVICES


@pytest.mark.parametrize("device", DEVICES)
def test_adam_moves_only_entries_with_a_gradient(device):
    random = torch.Generator().manual_seed(0)
    expected, first, second = torch.randn(3, 48, generator=random), *torch.zeros(2, 3, 48)
    table, moments = expected.clone().to(device), torch.zeros(2, 3, 48, device=device)
    for _ in range(5):
        gradient = torch.randn(3, 48, generator=random) * (
            torch.rand(3, 48, generator=random) < 0.5
        )
        select_all(table).adam(table, moments, gradient.to(device), 0.1)
        pulled = gradient != 0
        first = torch.where(pulled, 0.9 * first + 0.1 * gradient, first)
        second = torch.where(pulled, 0.99 * second + 0.01 * gradient**2, second)
        expected = torch.where(pulled, expected - 0.1 * first / second.sqrt(), expected)
    torch.testing.assert_close(table.cpu(), expected)


def test_blocks_touch_only_their_own_columns():
    table, chosen = torch.arange(128.0).view(2, 64), Blocks(np.array([1, 3]))
    columns = [*range(16, 32), *range(48, 64)]
    assert torch.equal(chosen.fetch(table), table[:, columns])
    changed = table.clone()
    chosen.add(changed, torch.ones(2, 32))
    chosen.adam(changed, torch.zeros(2, 2, 64), -torch.ones(2, 32), 1.0)
    expected = torch.zeros(2, 64)
    expected[:, columns] = 2
    torch.testing.assert_close(changed - table, expected)


def test_the_kernels_share_torchs_threads_even_where_tbb_is_installed():
    select_all(table := torch.zeros(1, BLOCK)).fetch(table)
    assert numba.threading_layer() == "omp" or sys.platform != "linux"
