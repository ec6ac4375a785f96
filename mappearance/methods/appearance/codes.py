"""The learned side of appearance: a code for each training image, and its effect on colour."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mappearance.bundle import Bundle, Metadata
from mappearance.methods.settings import AppearanceSettings

GAMMA = 2.2
_OWN_PENALTY = 2e-3


class Codes(nn.Module):
    """An image's code is its session's, plus its device's, plus a small part of its own.

    Most of it is shared, so that it converges in few visits and cannot absorb the viewpoint. Its
    first number is a log gain, which starts from the recorded exposure.
    """

    rates: ClassVar = {"by_session": 0.02, "by_device": 0.002, "own": 0.005}
    exposures: Tensor

    def __init__(self, bundle: Bundle, sessions: np.ndarray, size: int) -> None:
        super().__init__()
        views = [view.metadata for view in bundle.train]
        self.sessions = sessions
        self.devices = np.unique([view.get("device", "") for view in views], return_inverse=True)[1]
        self.by_session = nn.Parameter(torch.zeros(sessions.max() + 1, size))
        self.by_device = nn.Parameter(torch.zeros(self.devices.max() + 1, size))
        self.own = nn.Parameter(torch.zeros(len(views), size))
        self.register_buffer("exposures", torch.zeros(len(views), size))
        self.exposures[:, 0] = torch.from_numpy(_stops_within_session(views, sessions) / GAMMA)

    def of_view(self, view: int) -> tuple[Tensor, Tensor]:
        """A training view's code, and the penalty on it."""
        own = self.own[view]
        shared = self.by_session[int(self.sessions[view])] + self.by_device[int(self.devices[view])]
        return shared + self.exposures[view] + own, _OWN_PENALTY * own.dot(own)

    def mixed(self, weights: np.ndarray) -> Tensor:
        shared = self.by_session[self.sessions] + self.by_device[self.devices]
        return self.own.new_tensor(weights) @ (shared + self.exposures + self.own)


def _stops_within_session(views: list[Metadata], sessions: np.ndarray) -> np.ndarray:
    """Each log exposure from its session's mean, or 0. Between sessions it only offsets light."""
    logs = np.array(
        [np.log(view["exposure"]) if view.get("exposure", 0) > 0 else np.nan for view in views]
    )
    known = ~np.isnan(logs)
    means = np.bincount(sessions, np.nan_to_num(logs)) / np.bincount(sessions, known).clip(1)
    return np.nan_to_num(logs - means[sessions])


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
        basis[..., 0] = 0
        basis[:3, -1, 0] = 1  # the gain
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
    return (4 * log_colour).clamp(min=-60).sigmoid().sqrt().sqrt()


def inverse_response(colour: Tensor) -> Tensor:
    return (colour**4).logit() / 4
