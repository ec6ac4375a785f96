"""`mappear export`: a standard 3DGS PLY with one appearance baked in."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from mappearance.bundle import Metadata
from mappearance.errors import UserError
from mappearance.progress import warn
from mappearance.runs.almanac import Labels
from mappearance.runs.trained import open_trained


@dataclass(frozen=True)
class Exported:
    path: Path
    splats: int
    sky_splats: int
    """The distant shell, which follows the scene's own splats in the file."""
    conditions: str
    """In words."""
    metadata: Metadata
    """What the model was told."""
    origin: np.ndarray
    """Add it to the file's positions for the scene's own coordinates."""
    up: np.ndarray
    background: np.ndarray
    """The sky's mean sRGB colour in the view, from 0 to 1."""
    sky_share: float
    """How much of the view the sky supplies, behind and through the splats."""
    frozen: str
    """What the baseline would change with the conditions, and the file cannot."""
    caveats: list[str]


def export(
    run: str | Path,
    *,
    at: str | date | None = None,
    weather: str | None = None,
    labels: Labels | None = None,
    view: str | None = None,
    sky: bool = True,
    out: str | Path = "splats.ply",
    baseline: str | None = None,
    variant: str | None = None,
    seed: int | None = None,
    fold: str | None = None,
    device: str = "auto",
) -> Exported:
    """Bake the conditions into the splats. Whatever is not given stays as it was in `view`."""
    path = Path(out).expanduser()
    if path.suffix.lower() != ".ply" or path.is_dir():
        raise UserError(f"--out {path} must be a .ply file.")
    trained = open_trained(
        run, baseline=baseline, variant=variant, seed=seed, fold=fold, device=device
    )

    import torch

    from mappearance.methods.splat.dome import with_sky
    from mappearance.methods.splat.model import SplatModel
    from mappearance.methods.splat.ply import bake, write_ply

    model = trained.method.model
    if not isinstance(model, SplatModel):
        raise UserError(
            f"{trained.job.baseline} is a neural field, and has no splats to export. "
            "Choose a splat --baseline, or draw this one with `mappear render`."
        )
    trained.check_destination(path)
    source, almanac = trained.find_views([view] if view else [])[0], trained.almanac
    moment, stated = almanac.read(source.metadata, at, weather, labels or {})
    metadata = almanac.metadata(source.metadata, moment, stated)
    carried, caveats = trained.carried(metadata), trained.caveats(metadata, stated)
    for caveat in caveats:
        warn(f"{caveat}.")
    splats = bake(model, carried)
    whole = with_sky(splats, model, carried) if sky else splats
    write_ply(whole, path)

    with torch.no_grad():
        viewpoint, occasion = model.viewpoint(source.camera), model.occasion(carried)
        gaps = 1 - model.picture(viewpoint, occasion)[1].alpha
        behind = model.sky.image(viewpoint, occasion.code)
        background = (behind * gaps).sum(dim=(1, 2)) / gaps.sum().clamp(min=1e-9)
    settings = model.settings.appearance
    frozen = ["colour", *["opacity"] * settings.opacity]
    if settings.shading == "physical":
        frozen += ["sunlight", *["shadows"] * settings.shadows, "lamps"]
    return Exported(
        path,
        splats.means.shape[1],
        whole.means.shape[1] - splats.means.shape[1],
        almanac.describe(metadata),
        carried,
        trained.fold.frozen.origin,
        trained.frame.up.cpu().numpy(),
        background.cpu().numpy(),
        gaps.mean().item(),
        ", ".join(frozen),
        caveats,
    )
