"""A plain loop with the settings of gsplat's example trainer and its appearance optimisation.

It has gsplat's rasteriser and default strategy, dense Adam, and a network from a 16-number code per
image, 32 features per splat and the view direction to colour. A new view gets the zero code. Unlike
the example, it keeps the photographs on the device and uses our torch loss.
"""

from collections.abc import Callable, Sequence

import gsplat
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from mappearance.bundle import Bundle, TrainingView
from mappearance.kernels.loss import with_torch
from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods.harmonics import harmonics

RATES = {"scales": 5e-3, "quats": 1e-3, "opacities": 5e-2, "features": 2.5e-3, "colours": 2.5e-3}
Draw = Callable[[TrainingView], Tensor]


def train_reference(bundle: Bundle, steps: int, device: str) -> Draw:
    positions, colours = bundle.points()
    centres = np.array([view.camera.centre for view in bundle.train])
    extent = 1.1 * float(np.linalg.norm(centres - centres.mean(axis=0), axis=1).max())
    spacing = np.sqrt(np.square(KDTree(positions).query(positions, k=4)[0][:, 1:]).mean(axis=1))
    count = len(positions)
    start = {
        "means": torch.tensor(positions),
        "scales": torch.tensor(spacing).clamp(min=1e-7).log()[:, None].repeat(1, 3),
        "quats": torch.rand(count, 4),
        "opacities": torch.full((count,), 0.1).logit(),
        "features": torch.rand(count, 32),
        "colours": torch.tensor(colours / 255).logit(1e-3),
    }
    splats = nn.ParameterDict({name: table.float() for name, table in start.items()}).to(device)
    rates = RATES | {"means": 1.6e-4 * extent}
    optimisers = {k: torch.optim.Adam([splats[k]], rates[k], eps=1e-15, fused=True) for k in splats}
    codes = nn.Parameter(torch.randn(len(bundle.train), 16, device=device))
    layers = nn.Linear(16 + 32 + 15, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)
    head = nn.Sequential(*layers).to(device)
    for parameter in head[-1].parameters():
        nn.init.zeros_(parameter)
    groups = [{"params": [codes], "lr": 1e-2, "weight_decay": 1e-6}, {"params": head.parameters()}]
    appearance = torch.optim.Adam(groups, 1e-3)
    strategy = gsplat.DefaultStrategy()
    state = strategy.initialize_state(extent)

    def render(view: Viewpoint, code: Tensor) -> tuple[Tensor, dict]:
        directions = nn.functional.normalize(splats["means"] - view.centre, dim=1)
        inputs = code.expand(len(directions), -1), splats["features"], harmonics(directions.T, 3).T
        shades = (splats["colours"] + head(torch.cat(inputs, dim=1))).sigmoid()
        shape = (
            splats["means"],
            splats["quats"],
            splats["scales"].exp(),
            splats["opacities"].sigmoid(),
        )
        lens = view.pose[None], view.intrinsics[None], view.width, view.height
        image, _, details = gsplat.rasterization(*shape, shades, *lens, packed=False)
        return image[0].permute(2, 0, 1), details

    views = [Viewpoint(view.camera, device) for view in bundle.train]
    photographs = [_pixels(view, device) for view in bundle.train]
    for step, index in enumerate(np.random.default_rng(0).integers(len(views), size=steps)):
        optimisers["means"].param_groups[0]["lr"] = rates["means"] * 0.01 ** (step / steps)
        image, details = render(views[index], codes[index])
        strategy.step_pre_backward(splats, optimisers, state, step, details)
        with_torch(image, photographs[index] / 255, 0.2).backward()
        for optimiser in (*optimisers.values(), appearance):
            optimiser.step()
            optimiser.zero_grad()
        strategy.step_post_backward(splats, optimisers, state, step, details)
    return lambda view: render(Viewpoint(view.camera, device), torch.zeros_like(codes[0]))[0]


@torch.no_grad()
def psnr_of(draw: Draw, views: Sequence[TrainingView]) -> float:
    errors = [
        (draw(view).clamp(0, 1).cpu() - _pixels(view, "cpu") / 255).square().mean()
        for view in views
    ]
    return float(-10 * torch.stack(errors).log10().mean())


def _pixels(view: TrainingView, device: str) -> Tensor:
    return torch.from_numpy(view.pixels()).to(device).permute(2, 0, 1)
