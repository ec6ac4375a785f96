import pytest
import torch
from torchmetrics.functional.image import structural_similarity_index_measure

from mappearance.kernels.loss import photometric_loss, with_torch


def pair(height, width):
    random = torch.Generator().manual_seed(height)
    target = torch.rand(3, height, width, generator=random)
    return target + 0.2 * torch.randn(target.shape, generator=random), target


@pytest.mark.parametrize("size", [(11, 11), (12, 40), (37, 45), (64, 32)])
def test_the_fused_loss_and_gradient_match_float64(size):
    image, target = pair(*size)
    ours, plain = image.clone().requires_grad_(), image.double().requires_grad_()
    found, expected = photometric_loss(ours, target, 0.3), with_torch(plain, target.double(), 0.3)
    (2 * found).backward()
    (2 * expected).backward()
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    assert (ours.grad - plain.grad).norm() < 1e-4 * plain.grad.norm()


def test_its_ssim_is_that_of_torchmetrics_over_whole_windows():
    image, target = pair(30, 40)
    _, ssim = structural_similarity_index_measure(
        image[None], target[None], data_range=1.0, return_full_image=True
    )
    expected = 1 - ssim[..., 5:-5, 5:-5].mean().item()
    assert photometric_loss(image, target, 1.0).item() == pytest.approx(expected, abs=1e-5)


def test_an_image_smaller_than_the_window_has_l1_alone():
    image, target = pair(8, 30)
    assert photometric_loss(image, target, 0.2) == (image - target).abs().mean()
