"""What a method is: something that trains on a bundle and renders queries."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from mappearance.bundle import Bundle, Query


@dataclass(frozen=True)
class Setup:
    settings: Mapping[str, Any]
    seed: int
    device: str
    """`cpu` or `cuda`."""
    workspace: Path
    """The method's own folder. It outlives the process, so a checkpoint there resumes a run."""


@runtime_checkable
class Method(Protocol):
    """A method may also define `notes() -> list[str]`, whose lines the results record."""

    def __init__(self, setup: Setup) -> None: ...

    def train(self, bundle: Bundle) -> None: ...

    def render(self, query: Query) -> np.ndarray:
        """Height × width × 3 sRGB: floats in [0, 1], or uint8."""
