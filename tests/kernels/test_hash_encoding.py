import itertools
import math

import pytest
import torch

from mappearance.kernels.hash_encoding import HashEncoding


def random_inputs(encoding, count=300):
    random = torch.Generator().manual_seed(0)
    corners = torch.tensor(list(itertools.product([0.0, 1.0], repeat=3)))
    points = torch.cat([corners, torch.rand(count, 3, generator=random)])
    return points, torch.randn(encoding.size, generator=random)


@pytest.mark.parametrize(
    ("levels", "growth", "log2_rows"), [(3, 2.0, 15), (5, 1.7, 16), (2, 3.1, 8)]
)
def test_the_kernel_and_its_gradient_match_torch(levels, growth, log2_rows):
    encoding = HashEncoding(levels, growth, log2_rows)
    points, table = random_inputs(encoding)
    ours, plain = table.clone().requires_grad_(), table.double().requires_grad_()
    found, expected = encoding(points, ours), encoding.with_torch(points.double(), plain)
    pull = torch.randn(found.shape, generator=torch.Generator().manual_seed(1))
    found.backward(pull)
    expected.backward(pull.double())
    assert (found - expected).abs().max() < 2e-4
    assert (ours.grad - plain.grad).abs().max() < 2e-4


def test_rows_are_where_tinycudann_keeps_them():
    """Level 0 is a dense grid of 16³ vertices. Level 1 has 32³, hashed into 2¹³ rows after it."""
    encoding = HashEncoding(levels=2, growth=2.0, log2_rows=13)
    assert encoding.size == 4 * (16**3 + 2**13)
    table = torch.arange(encoding.size, dtype=torch.float32)
    x, y, z = 3, 5, 7
    hashed = (x ^ y * 2654435761 % 2**32 ^ z * 805459861 % 2**32) % 2**13
    for level, (scale, row) in enumerate([(15, x + 16 * y + 256 * z), (31, 16**3 + hashed)]):
        vertex = (torch.tensor([[x, y, z]]) - 0.5) / scale
        features = encoding(vertex, table)[0, 4 * level : 4 * level + 4].tolist()
        assert all(math.isclose(f, 4 * row + k, abs_tol=0.1) for k, f in enumerate(features))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_cuda_matches_the_cpu():
    encoding = HashEncoding(8, 1.987, 17)
    points, table = random_inputs(encoding)
    on_gpu = encoding(points.cuda(), table.cuda()).cpu()
    assert (on_gpu - encoding(points, table)).abs().max() < 5e-3
