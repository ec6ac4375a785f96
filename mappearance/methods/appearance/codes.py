"""The learned side of appearance: a code for each training image, and its effect on colour."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mappearance.methods.settings import AppearanceSettings

_OWN_PENALTY = 2e-3
_SHOULDER = 3


class Codes(nn.Module):
    """An image's code is its session's plus a small part of its own.

    Most of it is shared, so that it converges in few visits and cannot absorb the viewpoint.
    """

    rates: ClassVar = {"shared": 0.02, "own": 0.005}

    def __init__(self, sessions: np.ndarray, size: int) -> None:
        super().__init__()
        self.sessions = sessions
        self.shared = nn.Parameter(torch.zeros(int(sessions.max()) + 1, size))
        self.own = nn.Parameter(torch.zeros(len(sessions), size))

    def of_view(self, view: int) -> tuple[Tensor, Tensor]:
        """A training view's code, and the penalty on it."""
        own = self.own[view]
        return self.shared[int(self.sessions[view])] + own, _OWN_PENALTY * own.dot(own)

    def mixed(self, weights: np.ndarray) -> Tensor:
        return self.own.new_tensor(weights) @ (self.shared[self.sessions] + self.own)


class Modulation(nn.Module):
    """Maps features to the logits of red, green, blue and a change of opacity, as a code says.

    The first three features are the logits under the zero code. The map is linear in the code and
    shared by all points, so a point that one season never showed follows the points like it.
    """

    rates: ClassVar = {"basis": 0.002}
    identity: Tensor

    def __init__(self, settings: AppearanceSettings, driven: bool = True) -> None:
        super().__init__()
        self.driven = driven and settings.shading != "fixed"
        self.drives_opacity = settings.opacity
        self.features = 3 + settings.features * self.driven
        basis = torch.randn(4, self.features + 1, settings.code_size) * settings.code_size**-0.5
        basis[:, :3] *= 0.2
        self.basis = nn.Parameter(basis)
        self.register_buffer("identity", torch.eye(4, self.features + 1), persistent=False)
        self.identity[3] = 0

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        """Features × N to 4 × N; to 3 × N when no code drives it."""
        if not self.driven:
            return features
        matrix, bias = (self.identity + self.basis @ code).split([self.features, 1], dim=1)
        return torch.addmm(bias, matrix, features)

    def apply_opacity(self, logits: Tensor, opacity: Tensor) -> tuple[Tensor, Tensor]:
        """Part its output into colour logits, and `opacity` (1 × N, a logit or log) as changed."""
        if not self.driven:
            return logits, opacity
        colour, change = logits.split([3, 1])
        return colour, opacity + change if self.drives_opacity else opacity


def response(log_colour: Tensor) -> Tensor:
    """A camera's curve: the colour itself in the darks and mid-tones, with a shoulder below 1."""
    return (nn.functional.logsigmoid(_SHOULDER * log_colour) / _SHOULDER).exp()


def inverse_response(colour: Tensor) -> Tensor:
    return (colour**_SHOULDER).logit() / _SHOULDER
