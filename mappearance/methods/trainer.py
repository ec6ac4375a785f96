"""The one training loop, for every representation and device."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mappearance.allocator import keep_freed_memory
from mappearance.bundle import Bundle, Metadata, Query
from mappearance.camera import Camera
from mappearance.config import validate
from mappearance.errors import UserError
from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods import checkpoint
from mappearance.methods.appearance.base import load_appearance
from mappearance.methods.appearance.codes import Codes
from mappearance.methods.frame import Frame
from mappearance.methods.interface import Setup
from mappearance.methods.optimiser import Optimiser
from mappearance.methods.photographs import Photograph, Photographs
from mappearance.methods.settings import TrainingSettings
from mappearance.methods.sky import Sky
from mappearance.progress import track

_STEPS_BETWEEN_CHECKS = 100  # reading the loss makes the host wait for a GPU


class Representation(nn.Module, ABC):
    """A model of the scene, in the coordinates of its `frame`."""

    views_per_step = 1

    def __init__(self, bundle: Bundle, settings: Any, device: torch.device) -> None:
        super().__init__()
        self.bundle, self.settings, self.device = bundle, settings, device
        self.frame = Frame(bundle)
        self.appearance = load_appearance(bundle, settings.appearance)
        self.codes = Codes(bundle, self.appearance.sessions, settings.appearance.code_size)
        self.sky = Sky(settings.appearance, self.frame.up)
        self.views = [self.viewpoint(view.camera) for view in bundle.train]

    def viewpoint(self, camera: Camera) -> Viewpoint:
        return Viewpoint(self.frame.camera(camera), self.device)

    def code_for(self, metadata: Metadata, camera: Camera | None = None) -> Tensor:
        return self.codes.mixed(self.appearance.weights(metadata, camera))

    @abstractmethod
    def learn(self, photographs: Sequence[Photograph], step: int, seed: int) -> Tensor:
        """Compute a loss and its gradients. Any randomness comes from `seed` and `step` alone."""

    @abstractmethod
    def draw(self, camera: Camera, metadata: Metadata) -> Tensor:
        """3 × height × width sRGB, for a camera in the bundle's coordinates."""

    def rate_factor(self, progress: float) -> float:
        """The schedule of the learning rates that its modules state in their `rates`."""
        return self.settings.learning_rate * min(1, 0.1 + 1.8 * (1 - progress))

    def finish(self) -> None:
        """Drop whatever only training needs."""

    def notes(self) -> list[str]:
        return []


class TrainedMethod:
    """Makes a `Method` of a representation: trains it, checkpoints it and resumes."""

    representation: ClassVar[type[Representation]]
    settings_model: ClassVar[type[TrainingSettings]]

    def __init__(self, setup: Setup) -> None:
        self.setup, self.path = setup, setup.workspace / checkpoint.NAME
        self.settings = validate(self.settings_model, setup.settings, "Settings")
        keep_freed_memory()

    def train(self, bundle: Bundle) -> None:
        step, stored = self._open(bundle)
        if step < self.settings.steps:
            self._train_from(step, stored)

    def load(self, bundle: Bundle) -> None:
        """Open a finished training, and write nothing."""
        if self._open(bundle)[0] < self.settings.steps:
            raise UserError(f"{self.path} is missing or unfinished. Run its command again.")

    @torch.no_grad()
    def render(self, query: Query) -> np.ndarray:
        image = self.model.draw(query.camera, query.metadata)
        return image.clamp(0, 1).permute(1, 2, 0).cpu().numpy()

    def notes(self) -> list[str]:
        return self.model.notes() + self.model.appearance.fallbacks()

    def _open(self, bundle: Bundle) -> tuple[int, dict[str, Tensor]]:
        torch.manual_seed(self.setup.seed)
        device = torch.device(self.setup.device)
        self.model = self.representation(bundle, self.settings, device).to(device)
        if not self.path.exists():
            return 0, {}
        stored, step = checkpoint.load(self.path, self.setup.device)
        try:
            self.model.load_state_dict(
                {k: v for k, v in stored.items() if not k.startswith("moments.")}
            )
        except RuntimeError as error:
            raise checkpoint.damaged(self.path, error) from error
        return step, stored

    def _train_from(self, start: int, stored: dict[str, Tensor]) -> None:
        model, steps, seed = self.model, self.settings.steps, self.setup.seed
        optimiser = Optimiser(learning_rates(model))
        if stored:
            optimiser.restore(stored)
        views, batch = model.bundle.train, model.views_per_step
        order = itertools.islice(_shuffled(len(views), seed), start * batch, steps * batch)
        photographs = Photographs(views, model.device).stream(order)
        losses, saved_at = torch.zeros((), device=model.device), time.monotonic()
        for step in track(range(start, steps), "Training"):
            losses += model.learn(list(itertools.islice(photographs, batch)), step, seed).detach()
            optimiser.step(model.rate_factor(step / steps))
            due = time.monotonic() - saved_at >= self.settings.checkpoint_seconds
            if due or step % _STEPS_BETWEEN_CHECKS == 0:
                _stop_if_diverged(model, losses, step)
            if due and step + 1 < steps:
                checkpoint.save(self.path, model.state_dict() | optimiser.state(), step + 1)
                saved_at = time.monotonic()
        _stop_if_diverged(model, losses, steps)
        model.finish()
        checkpoint.save(self.path, model.state_dict(), steps)


def learning_rates(model: nn.Module) -> Iterator[tuple[nn.Parameter, float]]:
    """Each module names its own parameters' learning rates in a dictionary `rates`."""
    for module in model.modules():
        for name, parameter in module.named_parameters(recurse=False):
            yield parameter, module.rates[name]  # type: ignore[index, misc]


def _shuffled(count: int, seed: int) -> Iterator[int]:
    random = np.random.default_rng(seed)
    while True:
        yield from random.permutation(count).tolist()


def _stop_if_diverged(model: nn.Module, losses: Tensor, step: int) -> None:
    # A splat that is not a number is culled, so the loss alone can look healthy.
    sums = {"the loss": losses} | {name: t.sum().float() for name, t in model.state_dict().items()}
    finite = torch.stack(list(sums.values())).isfinite().tolist()
    if not all(finite):
        culprit = list(sums)[finite.index(False)]
        raise UserError(
            f"Training diverged: {culprit} overflowed by step {step}. Check the poses with "
            "`mappear inspect`, or lower the rates with --set learning_rate=0.3."
        )
