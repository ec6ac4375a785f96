"""LPIPS 0.1 from the lpips package's layers, with the photograph's features computed once."""

import math
import pickle
import warnings
from collections.abc import Sequence
from pathlib import Path

import lpips
import safetensors
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from mappearance.errors import UserError
from mappearance.scoring.weights import trunk_file
from mappearance.scoring.winograd import accelerate

SMALLEST_SIDE = {"vgg": 16, "alex": 31}  # below it the last layer has no pixel


class Perceptual:
    def __init__(self, trunk: str, device: str) -> None:
        self.smallest_side = SMALLEST_SIDE[trunk]
        self.network = load_network(trunk).to(device, memory_format=torch.channels_last)
        if trunk == "vgg" and device == "cpu":
            accelerate(self.network.net)

    def __call__(
        self, truth: Tensor, valid: Tensor | None, renders: Sequence[Tensor]
    ) -> list[float]:
        if min(truth.shape[2:]) < self.smallest_side:
            return [math.nan] * len(renders)
        targets = self._features(truth)
        kept = torch.ones_like(truth[0, :1]) if valid is None else valid[None].float()
        # A feature counts by the share of its pixels that the mask keeps.
        shares = [adaptive_avg_pool2d(kept, (x.shape[2], x.shape[3])) for x in targets]

        def distance(render: Tensor) -> float:
            layers = zip(self.network.lins, self._features(render), targets, shares, strict=True)
            return sum(
                float((head(features.sub_(target).square_()) * share).sum() / share.sum())
                for head, features, target, share in layers
            )

        return [distance(render) for render in renders]

    def _features(self, image: Tensor) -> list[Tensor]:
        layers = self.network.net(self.network.scaling_layer(2 * image - 1))
        # As `lpips.normalize_tensor`, without its two copies.
        return [x.div_(torch.linalg.vector_norm(x, dim=1, keepdim=True) + 1e-10) for x in layers]


def load_network(trunk: str) -> lpips.LPIPS:
    """Built without storage and then filled, so no weight is ever random or left unset."""
    with torch.device("meta"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # lpips calls torchvision in a deprecated way
        network = lpips.LPIPS(net=trunk, pretrained=False, pnet_rand=True, verbose=False)
    heads = Path(lpips.__file__).parent / "weights" / "v0.1" / f"{trunk}.pth"
    network.load_state_dict(torch.load(heads, "cpu", weights_only=True), strict=False, assign=True)

    # lpips calls torchvision's `features.5.weight` `slice2.5.weight`.
    names = {name: f"features.{name.partition('.')[2]}" for name in network.net.state_dict()}
    path = trunk_file(trunk)
    try:
        if trunk == "vgg":
            with safetensors.safe_open(path, "pt") as file:
                weights = {name: file.get_tensor(stored) for name, stored in names.items()}
        else:
            everything = torch.load(path, "cpu", weights_only=True)
            weights = {name: everything[stored] for name, stored in names.items()}
        network.net.load_state_dict(weights, assign=True)
    except (safetensors.SafetensorError, pickle.PickleError, RuntimeError, EOFError) as error:
        raise UserError(
            f"{path.resolve()} is damaged. Delete it to download it again, or leave "
            f"lpips_{trunk} out of --metrics."
        ) from error
    return network
