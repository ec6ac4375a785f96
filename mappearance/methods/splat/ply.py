"""Standard 3DGS PLY files: writing one appearance into one, and rendering anyone's."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import plyfile
import torch
from torch import Tensor

from mappearance.bundle import Bundle, Metadata, Query
from mappearance.errors import UserError
from mappearance.files import atomic
from mappearance.kernels.rasteriser import Gaussians, rasterise
from mappearance.kernels.selection import Everything
from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods import harmonics
from mappearance.methods.interface import Setup
from mappearance.methods.splat.model import SplatModel

MAX_PLY_BYTES = 16 << 30


class SplatFile(NamedTuple):
    """A file's values as it stores them, one property to a row."""

    means: Tensor
    constant: Tensor
    harmonics: Tensor
    opacity_logits: Tensor
    log_scales: Tensor
    quats: Tensor


def _properties(harmonic_rows: int) -> list[list[str]]:
    numbered = [
        [f"{name}_{index}" for index in range(rows)]
        for name, rows in (("f_dc", 3), ("f_rest", harmonic_rows), ("scale", 3), ("rot", 4))
    ]
    return [["x", "y", "z"], *numbered[:2], ["opacity"], *numbered[2:]]


@torch.no_grad()
def bake(model: SplatModel, metadata: Metadata) -> SplatFile:
    """The splats under one appearance, in the bundle's coordinates."""
    splats = model.splats.fetch(Everything())
    gaussians, colours = model.shaded(splats, Everything(), model.occasion(metadata))
    # Most viewers expect all three degrees.
    sheen = colours.new_zeros(3, harmonics.count(3), colours.shape[1])
    if "harmonics" in splats:
        trained = splats["harmonics"].view(3, -1, colours.shape[1])
        sheen[:, : trained.shape[1]] = trained * colours[:, None]
    return SplatFile(
        gaussians.means * model.frame.unit + model.frame.origin[:, None],
        (colours - 0.5) / harmonics.CONSTANT,
        sheen.flatten(end_dim=1),
        gaussians.opacities[None].logit(1e-6),
        splats["log_scales"] + model.frame.unit.log(),
        torch.nn.functional.normalize(gaussians.quats, dim=0),
    )


def write_ply(splats: SplatFile, path: Path) -> None:
    names = [name for group in _properties(len(splats.harmonics)) for name in group]
    rows = torch.cat([table.float() for table in splats]).cpu().numpy()
    vertices = np.rec.fromarrays(list(rows), dtype=[(name, "<f4") for name in names])
    with atomic(path) as scratch:
        plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")]).write(scratch)


def read_ply(path: Path, device: str = "cpu") -> SplatFile:
    try:
        if path.stat().st_size > MAX_PLY_BYTES:
            raise ValueError("it is over the limit of 16 GiB")
        vertices = plyfile.PlyData.read(path)["vertex"].data
        rows = sum(name.startswith("f_rest_") for name in vertices.dtype.names)
        if rows not in [3 * harmonics.count(degree) for degree in range(4)]:
            raise ValueError(f"{rows} f_rest properties make no degree from 0 to 3")
        tables = [
            np.array([vertices[name] for name in names], np.float32).reshape(
                len(names), len(vertices)
            )
            for names in _properties(rows)
        ]
    except (OSError, KeyError, ValueError, MemoryError, plyfile.PlyParseError) as error:
        raise UserError(f"{path} is not a standard 3DGS PLY: {error}. Export it again.") from error
    # Exporters write an opacity of exactly 0 or 1 as an infinite logit.
    if any(np.isnan(table).any() for table in tables):
        raise UserError(f"{path} holds values that are not numbers. Its training has diverged.")
    return SplatFile(*(torch.from_numpy(table).to(device) for table in tables))


class PlyMethod:
    """Renders the file at the setting `path`, over the colour `background` (black)."""

    def __init__(self, setup: Setup) -> None:
        self.device = setup.device
        self.splats = read_ply(Path(setup.settings["path"]), setup.device)
        background = setup.settings.get("background", (0, 0, 0))
        self.background = self.splats.means.new_tensor(background)[:, None, None]

    def train(self, bundle: Bundle) -> None:
        # A file may be in any unit; the near plane should be as close as it is for our own.
        centres = np.array([view.camera.centre for view in bundle.train])
        self.scale = float(5 / (np.linalg.norm(centres.std(axis=0)) or 5))

    def render(self, query: Query) -> np.ndarray:
        splats = self.splats
        view = Viewpoint(query.camera.recentred(np.zeros(3), self.scale), self.device)
        means, scales = splats.means * self.scale, splats.log_scales.exp() * self.scale
        colours = 0.5 + harmonics.CONSTANT * splats.constant
        if len(splats.harmonics):
            colours += harmonics.view_dependence(splats.harmonics, means, view.centre)
        gaussians = Gaussians(means, splats.quats, scales, splats.opacity_logits[0].sigmoid())
        raster = rasterise(gaussians, colours.relu(), view)
        image = raster.image + (1 - raster.alpha) * self.background
        return image.clamp(0, 1).permute(1, 2, 0).cpu().numpy()
