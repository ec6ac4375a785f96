"""The splat representation: how it draws a view, and how it learns from a photograph."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from mappearance.bundle import Bundle, Metadata
from mappearance.camera import Camera
from mappearance.kernels.loss import photometric_loss
from mappearance.kernels.rasteriser import Gaussians, Raster, rasterise
from mappearance.kernels.selection import Everything, Selection, select
from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods import harmonics
from mappearance.methods.photographs import Photograph
from mappearance.methods.settings import SplatSettings
from mappearance.methods.sky import below_horizon
from mappearance.methods.splat.densify import Densifier
from mappearance.methods.splat.relight import PhysicalShading, knows_the_sun
from mappearance.methods.splat.shading import CodedShading, Occasion
from mappearance.methods.splat.start import starting_splats
from mappearance.methods.splat.tables import SplatTables
from mappearance.methods.trainer import Representation, TrainedMethod

_RATES = {"means": 4e-3, "quats": 0.01, "log_scales": 0.025, "opacity_logits": 0.07}
_HARMONICS_RATE = 2e-3
_GROUND = 0.05
_MEANS_DECAY = 0.02
_SMALLEST_HALVED = 96  # pixels on the short side


class Picture(NamedTuple):
    """An image, and what a training step needs to know of its making."""

    image: Tensor
    raster: Raster
    selection: Selection
    splats: dict[str, Tensor]
    opacities: Tensor


class SplatModel(Representation):
    settings: SplatSettings

    def __init__(self, bundle: Bundle, settings: SplatSettings, device: torch.device) -> None:
        super().__init__(bundle, settings, device)
        physical = settings.appearance.shading == "physical" and knows_the_sun(
            bundle, settings.appearance
        )
        self.shading = PhysicalShading(self) if physical else CodedShading(self)
        tables, colours = starting_splats(bundle, self.frame, settings.max_splats)
        tables |= self.shading.starting_tables(colours)
        rates = _RATES | self.shading.table_rates
        if settings.sh_degree:
            rows = 3 * harmonics.count(settings.sh_degree)
            tables["harmonics"], rates["harmonics"] = (
                torch.zeros(rows, colours.shape[1]),
                _HARMONICS_RATE,
            )
        self.splats = SplatTables(tables, rates)
        self.densifier = Densifier(self.splats, settings.steps, settings.max_splats)
        self.halved_views = [self.viewpoint(_halved(view.camera)) for view in bundle.train]

    def occasion(self, metadata: Metadata, camera: Camera | None = None) -> Occasion:
        code = self.code_for(metadata, camera)
        if "sun_elevation" not in metadata:
            likest = self.bundle.train[int(self.appearance.weights(metadata).argmax())].metadata
            sun = {key: likest[key] for key in ("sun_azimuth", "sun_elevation") if key in likest}
            metadata = {**metadata, **sun}
        return Occasion(code, metadata)

    def training_occasion(self, view: int) -> tuple[Occasion, Tensor]:
        """A training view's appearance, and the penalty on its code."""
        code, penalty = self.codes.of_view(view)
        return Occasion(code, self.bundle.train[view].metadata, view), penalty

    def geometry(self, occasion: Occasion) -> Gaussians:
        splats = self.splats.fetch(Everything())
        return _gaussians(splats, self.shading.surface(splats, occasion)[1])

    def shaded(
        self, splats: Mapping[str, Tensor], selection: Selection, occasion: Occasion
    ) -> tuple[Gaussians, Tensor]:
        colours, opacities = self.shading(splats, occasion, self, selection)
        return _gaussians(splats, opacities), colours

    def draw(self, camera: Camera, metadata: Metadata) -> Tensor:
        return self.picture(self.viewpoint(camera), self.occasion(metadata, camera)).image

    def picture(self, view: Viewpoint, occasion: Occasion) -> Picture:
        selection = select(self.splats["means"], self.splats["log_scales"], view)
        splats = self.splats.fetch(selection)
        gaussians, colours = self.shaded(splats, selection, occasion)
        if "harmonics" in splats:
            # A factor rather than a term, so that a glint learned by day dims at night.
            sheen = harmonics.view_dependence(splats["harmonics"], splats["means"], view.centre)
            colours = torch.addcmul(colours, colours, sheen).relu()
        raster = rasterise(gaussians, colours, view)
        image = torch.addcmul(raster.image, 1 - raster.alpha, self.sky.image(view, occasion.code))
        return Picture(image, raster, selection, splats, gaussians.opacities.detach())

    def learn(self, photographs: Sequence[Photograph], step: int, seed: int) -> Tensor:
        (index, pixels, mask), progress = photographs[0], step / self.settings.steps
        self.shading.before_step(self, step)
        view, target = self.views[index], pixels / 255
        if progress < self.settings.coarse_share and min(target.shape[1:]) >= 2 * _SMALLEST_HALVED:
            view, target = self.halved_views[index], torch.nn.functional.avg_pool2d(target, 2)
            mask = (
                mask if mask is None else torch.nn.functional.avg_pool2d(mask[None].float(), 2) == 1
            )
        occasion, penalty = self.training_occasion(index)
        image, raster, selection, splats, opacities = self.picture(view, occasion)
        if mask is not None:
            image, target = image * mask, target * mask
        loss = photometric_loss(image, target, self.settings.ssim_share) + penalty
        # The sky could paint plain ground from one side, and would leave nothing to light or shade.
        loss = loss + _GROUND * (below_horizon(view, self.frame.up) * (1 - raster.alpha)).mean()
        loss.backward()

        factors = defaultdict(lambda: self.rate_factor(progress))
        factors["means"] = self.settings.learning_rate * _MEANS_DECAY**progress
        self.splats.update(selection, splats, factors)
        if self.densifier.active(step):
            self.densifier.observe(selection, raster.screen_gradient(), opacities)
            self.densifier.refine(step)
        return loss

    def finish(self) -> None:
        self.splats.drop_moments()

    def notes(self) -> list[str]:
        return self.shading.notes()


def _gaussians(splats: Mapping[str, Tensor], opacities: Tensor) -> Gaussians:
    return Gaussians(splats["means"], splats["quats"], splats["log_scales"].exp(), opacities)


def _halved(camera: Camera) -> Camera:
    """The camera of an image pooled 2 × 2, which drops an odd last row or column."""
    width, height = max(camera.width // 2, 1), max(camera.height // 2, 1)
    return replace(camera, width=2 * width, height=2 * height).resized(width, height)


class SplatMethod(TrainedMethod):
    representation, settings_model = SplatModel, SplatSettings
    model: SplatModel
