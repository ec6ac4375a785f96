"""The sky as a distant shell of splats, since a PLY has no other place for it."""

import math

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from mappearance.bundle import Metadata
from mappearance.methods import harmonics
from mappearance.methods.splat.model import SplatModel
from mappearance.methods.splat.ply import SplatFile

_RINGS, _AROUND = 120, 72
_CROWDING = 2.5  # of the rings towards the horizon, where the sky changes fastest
_OVERLAP = 0.8  # a splat's deviation over the distance to its neighbour
_OPACITY_LOGIT = 5.0
_FARTHER_THAN_CAMERAS = 100  # so that it shifts by under 0.6° among them


@torch.no_grad()
def with_sky(splats: SplatFile, model: SplatModel, metadata: Metadata) -> SplatFile:
    """Add the sky of this appearance, behind all of the baked `splats`."""
    centres = np.array([view.camera.centre for view in model.bundle.train])
    middle, means = centres.mean(axis=0), splats.means.cpu().numpy().T
    cameras, scenery = (np.linalg.norm(p - middle, axis=1).max() for p in (centres, means))
    radius = max(_FARTHER_THAN_CAMERAS * cameras, 2 * scenery)
    facings, widths = _tiles()
    facings = Rotation.align_vectors(model.frame.up.cpu().numpy(), [0, 0, 1])[0] * facings
    directions = facings.apply([1, 0, 0])

    tensor = splats.means.new_tensor
    colours = model.sky(tensor(directions).float(), model.code_for(metadata))
    dome = SplatFile(
        tensor(middle + radius * directions).T,
        (colours - 0.5) / harmonics.CONSTANT,
        colours.new_zeros(len(splats.harmonics), len(directions)),
        colours.new_full((1, len(directions)), _OPACITY_LOGIT),
        tensor(np.log(_OVERLAP * radius * widths)).T,
        tensor(facings.as_quat(scalar_first=True)).T,
    )
    return SplatFile(*(torch.cat(pair, dim=1) for pair in zip(splats, dome, strict=True)))


def _tiles() -> tuple[Rotation, np.ndarray]:
    """Tiles of a unit sphere with z up: rotations that take x to each, and their N × 3 sizes."""
    steps = np.sinh(_CROWDING * np.linspace(-1, 1, _RINGS + 1))
    edges = steps / steps[-1] * math.pi / 2
    turns = np.arange(_AROUND) * math.tau / _AROUND
    elevation, height = (
        np.repeat(x, _AROUND) for x in ((edges[1:] + edges[:-1]) / 2, np.diff(edges))
    )
    facings = Rotation.from_euler("ZY", np.stack([np.tile(turns, _RINGS), -elevation], axis=1))
    width = np.cos(elevation) * math.tau / _AROUND
    return facings, np.stack([0.1 * np.minimum(width, height), width, height], axis=1)
