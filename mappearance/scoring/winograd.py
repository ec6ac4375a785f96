"""3×3 convolution by Winograd's F(4×4, 3×3), for VGG on a CPU, with a quarter of the products.

The matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks".
Everything stays float32, and LPIPS moves by about 1e-7.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

FEWEST_CHANNELS = 256  # with fewer, moving the tiles costs more than it saves
TILES_PER_BAND = 256  # keeps a large image's tiles in the cache


def _in_two_dimensions(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


_INPUT = _in_two_dimensions(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_FILTER = _in_two_dimensions(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
_OUTPUT = _in_two_dimensions(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def _product(left: Tensor, right: Tensor) -> Tensor:
    """By oneDNN: `@` goes through MKL, which takes two to four times as long on AMD."""
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")


class Winograd(nn.Module):
    """Stands in for a `Conv2d` of size 3, stride 1 and padding 1, on one image."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        assert convolution.bias is not None
        self.bias = convolution.bias
        weight = convolution.weight.detach().permute(2, 3, 0, 1)
        self.filters = (_FILTER @ weight.reshape(9, -1)).view(36, *weight.shape[2:])

    def forward(self, image: Tensor) -> Tensor:
        _, channels, height, width = image.shape
        padded = pad(image[0].permute(1, 2, 0), (0, 0, 1, 1 + -width % 4, 1, 1 + -height % 4))
        tiles = padded.unfold(0, 6, 4).unfold(1, 6, 4)
        down, across = tiles.shape[:2]
        result = image.new_empty(down, 4, across, 4, len(self.bias))
        rows = max(TILES_PER_BAND // across, 1)
        for band, target in zip(tiles.split(rows), result.split(rows), strict=True):
            spread = _product(_INPUT, band.permute(3, 4, 0, 1, 2).reshape(36, -1))
            products = list(map(_product, spread.view(36, -1, channels), self.filters.mT))
            blocks = _product(_OUTPUT, torch.stack(products).view(36, -1))
            blocks = blocks.view(4, 4, len(band), across, -1)
            torch.add(blocks.permute(2, 0, 3, 1, 4), self.bias, out=target)
        return result.view(1, 4 * down, 4 * across, -1)[:, :height, :width].permute(0, 3, 1, 2)


@torch.inference_mode()
def accelerate(vgg: nn.Module) -> None:
    """Replace the wide layers, if this build of torch has the oneDNN operator and it agrees."""
    with torch.random.fork_rng(devices=[]):
        probe, image = nn.Conv2d(4, 4, 3, padding=1), torch.rand(1, 4, 6, 9)
    try:
        torch.testing.assert_close(Winograd(probe)(image), probe(image), rtol=0, atol=1e-4)
    except (AttributeError, RuntimeError, AssertionError):
        return
    for block in vgg.children():
        for name, layer in block.named_children():
            if isinstance(layer, nn.Conv2d) and layer.in_channels >= FEWEST_CHANNELS:
                block.add_module(name, Winograd(layer))
