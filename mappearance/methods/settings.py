"""Every setting of the trained baselines. `--set` reaches each one by its dotted name."""

from typing import Literal

from pydantic import Field

from mappearance.config import Config


class AppearanceSettings(Config):
    model: str = Field(
        default="mappearance.methods.appearance.mean:Mean",
        pattern=r"^mappearance\.methods\.appearance\.\w+:\w+$",
    )
    """The class that predicts a query's code from the training images' codes."""
    shading: Literal["fixed", "coded", "physical"] = "coded"
    """How a code becomes colour: not at all, by a learned linear map, or by lighting (splats)."""
    without: tuple[str, ...] = ()
    """Inputs to leave out: time_of_year, clock, sun, moment, device, exposure, or any label."""
    nearest_by: Literal["condition", "time"] = "condition"
    """What `nearest` measures."""
    code_size: int = Field(default=32, ge=1, le=1024)
    """Numbers in each image's code."""
    features: int = Field(default=12, ge=0, le=256)
    """Numbers at each point of the scene, beside its colour, that a code mixes into colour."""
    opacity: bool = True
    """Whether appearance drives opacity, so that leaves can fall."""
    sky: bool = True
    """Whether appearance drives the sky."""
    shadows: bool = True
    """Whether `relight` casts shadows."""


class TrainingSettings(Config):
    steps: int = Field(default=4000, ge=1)
    """Optimiser steps. Every schedule stretches to fit."""
    learning_rate: float = Field(default=1, gt=0)
    """A factor on every learning rate."""
    checkpoint_seconds: float = Field(default=60, ge=0)
    """The time between checkpoints. It changes no result."""
    appearance: AppearanceSettings = AppearanceSettings()


class SplatSettings(TrainingSettings):
    max_splats: int = Field(default=60_000, ge=16, le=100_000_000)
    """The budget that densification grows towards."""
    sh_degree: int = Field(default=1, ge=0, le=3)
    """The degree of the spherical harmonics of view-dependent colour."""
    ssim_share: float = Field(default=0.2, ge=0, le=1)
    """The share of 1 − SSIM in the loss; the rest is L1."""
    coarse_share: float = Field(default=0.2, ge=0, le=1)
    """The share of the steps, at the start, that train at half size."""


class HashgridSettings(TrainingSettings):
    rays: int = Field(default=2048, ge=16)
    """Rays in each step."""
    proposals: int = Field(default=48, ge=2, le=1024)
    """Samples of the coarse density along each ray."""
    samples: int = Field(default=20, ge=2, le=1024)
    """Samples of the field along each ray."""
    levels: int = Field(default=8, ge=2, le=32)
    """Resolutions of the encoding, each of four features."""
    log2_rows: int = Field(default=17, ge=8, le=24)
    """Each level's hash table has 2 to this power rows; the proposal's has half as many."""
