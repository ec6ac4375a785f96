"""A scene in memory, whatever its layout on disk. Nothing here opens a photograph."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Lens:
    """A COLMAP camera model, at the size that the scene's files state for it."""

    model: str
    width: int
    height: int
    params: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Photo:
    """An image that has both a file and a pose."""

    name: str
    path: Path
    lens: Lens
    world_to_camera: np.ndarray
    """4×4, float64, OpenCV axes."""
    mask_path: Path | None = None
    reduction: int = 1
    """N for a file in a folder `images_N`: `--downscale` counts from the full size."""


@dataclass(frozen=True)
class Tracks:
    """Feature observations, one to a row. The model's own 3D points are never read."""

    point: np.ndarray
    """Rows with the same number see the same point."""
    photo: np.ndarray
    """An index into `names`."""
    xy: np.ndarray
    """Distorted pixel coordinates at the lens's stated size."""
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    root: Path
    layout: str
    photos: dict[str, Photo]
    """By name, in code-point order."""
    conditions: pd.DataFrame
    """A row for every image, posed or not, indexed by `image` in code-point order. Columns:
    `timestamp` (ISO 8601 text with the local offset), `timezone`, `latitude`, `longitude`,
    `height`, `exposure`, `sun_azimuth`, `sun_elevation`, `session`, `sequence`, `building`,
    `device` and each of `axes`. What is not known is `unknown` in text and NaN in numbers."""
    axes: tuple[str, ...]
    """`season`, `weather`, `time_of_day`, `elevation`, then the user's own."""
    read_tracks: Callable[[], Tracks | None]
    synthetic: bool = False
    unregistered: tuple[str, ...] = ()
    """Images with a file and no pose."""
    own_split: dict[str, str] = field(default_factory=dict)
    """The data set's own lists: image to `train`, `val` or `test`."""
    labels: dict[str, str] = field(default_factory=dict)
    """Labels of the whole scene, such as DL3DV's."""
    faults: tuple[str, ...] = ()
    """What the user should know, though the scene loads."""
