"""Grows the splats towards a budget where the pictures ask for more, and prunes the faint."""

import math

import torch
from torch import Tensor

from mappearance.kernels.conventions import BLOCK
from mappearance.kernels.selection import Selection
from mappearance.methods.splat.tables import SplatTables, spatial_order

_ROUNDS = 30
_LAST = 0.75  # of the steps; the rest only refine
_FULL_AT = 0.4
_MOST_GROWTH = 0.35
_FAINT = 0.02
_FEWEST_STEPS = 8


class Densifier:
    """Its evidence is a table of the splats: summed screen gradient, summed opacity, and views."""

    def __init__(self, splats: SplatTables, steps: int, budget: int) -> None:
        self.splats, self.steps, self.budget = splats, steps, budget
        self.interval = max(int(_LAST * steps / _ROUNDS), _FEWEST_STEPS)
        splats.register_buffer("evidence", torch.zeros(3, len(splats)))

    def active(self, step: int) -> bool:
        return step < _LAST * self.steps

    def observe(self, selection: Selection, screen_gradient: Tensor, opacities: Tensor) -> None:
        pull = screen_gradient[0] + screen_gradient[1]
        seen = pull.sign()
        selection.add(self.splats["evidence"], torch.stack([pull, seen * opacities, seen]))

    def refine(self, step: int) -> None:
        if (step + 1) % self.interval:
            return
        splats = self.splats
        pull, opacity, views = splats["evidence"]
        # Appearance moves opacity, so a splat is judged as the views showed it.
        opacity = torch.where(views > 0, opacity / views, splats["opacity_logits"][0].sigmoid())
        alive = max(int((opacity > _FAINT).sum()), BLOCK)
        kept = opacity.argsort(descending=True, stable=True)[:alive]
        need = (pull / (views + 1).sqrt())[kept]
        count = self._target(alive, step)
        parents = kept[need.argsort(descending=True, stable=True)[: max(count - alive, 0)]]
        offsets = self._shrink(parents)
        columns = torch.cat([kept[:count], parents])
        means = splats["means"][:, columns]
        means[:, len(columns) - len(parents) :] -= 2 * offsets
        order = spatial_order(means)
        splats.keep(columns[order])
        splats["means"].copy_(means[:, order])
        splats["evidence"].zero_()

    def _target(self, alive: int, step: int) -> int:
        """Equal ratios of growth in each round that is left."""
        rounds = max((_FULL_AT * self.steps - step) / self.interval, 1)
        wanted = alive * min((self.budget / alive) ** (1 / rounds), 1 + _MOST_GROWTH)
        return min(math.ceil(wanted / BLOCK), self.budget // BLOCK) * BLOCK

    def _shrink(self, parents: Tensor) -> Tensor:
        """Turn each parent into one half of itself, cut across its longest axis; give its move."""
        splats = self.splats
        log_scales = splats["log_scales"][:, parents]
        longest = torch.zeros_like(log_scales).scatter_(0, log_scales.argmax(0, keepdim=True), 1)
        offsets = rotate(splats["quats"][:, parents], 0.8 * longest * log_scales.exp())
        splats["means"][:, parents] += offsets
        splats["log_scales"][:, parents] += longest * math.log(0.6) + (1 - longest) * math.log(0.85)
        return offsets


def rotate(quats: Tensor, vectors: Tensor) -> Tensor:
    w, axis = torch.nn.functional.normalize(quats, dim=0).split([1, 3])
    turned = 2 * torch.linalg.cross(axis, vectors, dim=0)
    return vectors + w * turned + torch.linalg.cross(axis, turned, dim=0)
