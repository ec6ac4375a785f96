"""The settings of `ingest` and `register`."""

import os
from datetime import tzinfo
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from mappearance.conditions.cells import parse_zone
from mappearance.conditions.labels import AERIAL, VALUES, canonical
from mappearance.conditions.sheet import column_name
from mappearance.conditions.table import NUMBERS
from mappearance.config import Config


class IngestSettings(Config):
    overlap: float = Field(0.93, gt=0, le=1)
    """Roughly, the share of a view that one chosen frame of a video has in common with the next."""
    keep_all: bool = False
    """Set no blurred or over-exposed image aside."""
    blur_people: bool = False
    """Blur people and vehicles, and mask them."""
    detector: str = "facebook/detr-resnet-50"
    """A DETR model's name on Hugging Face, or its folder."""
    timezone: str | None = None
    """The zone of local times; by default that of the place."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Columns of metadata.csv to state for every new image, such as weather or session."""

    @property
    def zone(self) -> tzinfo | None:
        return parse_zone(self.timezone) if self.timezone else None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name:
            parse_zone(name)
        return name

    @field_validator("labels")
    @classmethod
    def _labels_only(cls, given: dict[str, str]) -> dict[str, str]:
        labels = {
            column_name(key): canonical(column_name(key), text) for key, text in given.items()
        }
        for axis, value in labels.items():
            if not value or axis in ("", "image", "timestamp", "timezone", *NUMBERS):
                raise ValueError(f"{axis}={value} is no label. Write one like weather=cloudy")
            known = VALUES.get(axis, ()) + (AERIAL,) * (axis == "elevation")
            if known and axis != "weather" and value not in known:
                raise ValueError(f"{axis} is one of {', '.join(known)}")
        return labels


class RegisterSettings(Config):
    pairs: Literal["sequences", "exhaustive"] = "sequences"
    """`exhaustive` matches everything with everything, and checks nothing."""
    neighbours: int = Field(10, ge=2)
    """Frames nearest in time with which each frame of a sequence is matched."""
    ties: int = Field(4, ge=1)
    """Frames of other sequences with which each frame is matched."""
    retrieval_model: str = "facebook/dinov2-small"
    """A DINOv2 model's name on Hugging Face, or its folder."""
    features: str = "sift"
    """One of pycolmap's `FeatureExtractorType`."""
    matcher: str | None = None
    """One of pycolmap's `FeatureMatcherType`; by default brute force for the features."""
    max_features: int = Field(8192, ge=100)
    """The most SIFT features in an image."""
    max_side: int = Field(1600, ge=100)
    """Features are found with the long side capped at this."""
    hloc: tuple[Path, Path] | None = None
    """A feature file and a match file of hloc's, to use in place of pycolmap's own."""
    mapper: Literal["auto", "global", "incremental"] = "auto"
    """`auto` is COLMAP's `global`, unless sequences are paired and fixes can guide it."""
    threads: int | None = Field(None, ge=1)
    """By default, one for each core."""

    @property
    def workers(self) -> int:
        return self.threads or os.cpu_count() or 1
