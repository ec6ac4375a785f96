"""The hash-grid representation: how it marches rays, and how it learns from photographs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mappearance.bundle import Bundle, Metadata
from mappearance.camera import Camera
from mappearance.errors import UserError
from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods.appearance.codes import Modulation
from mappearance.methods.hashgrid import sampling
from mappearance.methods.hashgrid.field import Field, Proposal, contract
from mappearance.methods.photographs import Photograph
from mappearance.methods.settings import HashgridSettings
from mappearance.methods.trainer import Representation, TrainedMethod

_DISTORTION = 0.002
_RAYS_DRAWN_AT_ONCE = {"cpu": 4096, "cuda": 65536}


class HashgridModel(Representation):
    settings: HashgridSettings
    radius: Tensor
    views_per_step = 8

    def __init__(self, bundle: Bundle, settings: HashgridSettings, device: torch.device) -> None:
        if settings.appearance.shading == "physical":
            raise UserError("Physical shading needs splats. Use splat-relight.")
        super().__init__(bundle, settings, device)
        self.modulation = Modulation(settings.appearance)
        self.proposal, self.field = Proposal(settings), Field(settings, self.modulation.features)
        reaches = np.abs(self.frame.points(bundle.points()[0])).max(axis=1)
        radius = np.quantile(reaches, 0.9) if len(reaches) > 10 else 2.0
        self.register_buffer("radius", torch.tensor(radius, dtype=torch.float32))

    def march(
        self, origins: Tensor, directions: Tensor, codes: Sequence[Tensor], jitter: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Colours (3 × rays) and the sampling losses. Each code has an equal run of the rays."""
        origins = origins / self.radius
        reach = origins.norm(dim=0) + 1

        def points(edges: Tensor) -> Tensor:
            along = sampling.distances((edges[:, 1:] + edges[:, :-1]) / 2, reach)
            return contract(
                torch.addcmul(origins[..., None], directions[..., None], along).flatten(1)
            )

        coarse_edges = sampling.even_edges(jitter[0], self.settings.proposals)
        coarse_density = self.proposal(points(coarse_edges)).view(len(reach), -1)
        coarse = sampling.blending_weights(coarse_density, coarse_edges)
        quantiles = sampling.even_edges(jitter[1], self.settings.samples)
        edges = sampling.resample(coarse_edges, coarse.detach(), quantiles)

        log_density, features = self.field(points(edges), directions)
        runs = zip(features.chunk(len(codes)), codes, strict=True)
        logits = torch.cat([self.modulation(run.T, code) for run, code in runs], dim=1)
        logits, log_density = self.modulation.apply_opacity(logits, log_density[None])
        weights = sampling.blending_weights(log_density.view(len(reach), -1), edges)
        runs = zip(directions.T.chunk(len(codes)), codes, strict=True)
        sky = torch.cat([self.sky(run, code) for run, code in runs], dim=1)
        colours = (logits.sigmoid().view(3, *weights.shape) * weights).sum(dim=2)
        colours = colours + (1 - weights.sum(dim=1)) * sky
        envelope = sampling.envelope_loss(edges, weights, coarse_edges, coarse)
        return colours, envelope + _DISTORTION * sampling.distortion_loss(edges, weights)

    def draw(self, camera: Camera, metadata: Metadata) -> Tensor:
        view, code = self.viewpoint(camera), self.code_for(metadata, camera)
        pixels = torch.arange(view.width * view.height, device=self.device)
        parts = []
        for part in pixels.split(_RAYS_DRAWN_AT_ONCE[self.device.type]):
            centred = torch.full((2, len(part), 1), 0.5, device=self.device)
            parts.append(self.march(*_rays(view, part), [code], centred)[0])
        return torch.cat(parts, dim=1).view(3, view.height, view.width)

    def learn(self, photographs: Sequence[Photograph], step: int, seed: int) -> Tensor:
        random = torch.Generator(self.device)
        random.manual_seed(int(np.random.SeedSequence([seed, step]).generate_state(1)[0]))
        each = self.settings.rays // len(photographs)
        columns = []
        for index, pixels, mask in photographs:
            chosen = torch.randint(pixels[0].numel(), (each,), generator=random, device=self.device)
            valid = torch.ones_like(chosen) if mask is None else mask.flatten()[chosen]
            target = pixels.flatten(1)[:, chosen] / 255
            columns.append(torch.cat([*_rays(self.views[index], chosen), target, valid[None]]))
        origins, directions, target, valid = torch.cat(columns, dim=1).split(3)
        codes, penalties = zip(
            *(self.codes.of_view(photo.view) for photo in photographs), strict=True
        )
        jitter = torch.rand(2, target.shape[1], 1, generator=random, device=self.device)
        colours, sampling_loss = self.march(origins, directions, codes, jitter)
        # The codes' penalty is set for an L1 loss, which is about ten times a squared one.
        loss = (
            ((colours - target).square() * valid).mean()
            + sampling_loss
            + 0.1 * torch.stack(penalties).mean()
        )
        loss.backward()
        return loss


def _rays(view: Viewpoint, pixels: Tensor) -> tuple[Tensor, Tensor]:
    directions = view.directions(pixels % view.width + 0.5, pixels // view.width + 0.5).T
    return view.centre[:, None].expand_as(directions), directions


class HashgridMethod(TrainedMethod):
    representation, settings_model = HashgridModel, HashgridSettings
