"""The hash encoding, with tinycudann's indexing and parameter layout on every back end."""

import importlib.util
import itertools
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mappearance.kernels.cpu import hashing
from mappearance.kernels.rasteriser import as_array

_BASE_RESOLUTION = 16


class HashEncoding:
    """Maps N × 3 points in the unit cube to N × (4 · levels), given a flat table of `size`."""

    def __init__(self, levels: int, growth: float, log2_rows: int) -> None:
        self.config = {
            "otype": "HashGrid",
            "n_levels": levels,
            "n_features_per_level": hashing.FEATURES,
            "log2_hashmap_size": log2_rows,
            "base_resolution": _BASE_RESOLUTION,
            "per_level_scale": growth,
        }
        powers = np.arange(levels, dtype=np.float32) * np.log2(np.float32(growth))
        scales = np.exp2(powers) * np.float32(_BASE_RESOLUTION) - np.float32(1)
        resolutions = np.ceil(scales).astype(np.int64) + 1
        rows = [min(-(-(int(side) ** 3) // 8) * 8, 2**log2_rows) for side in resolutions]
        self.layout = scales, resolutions, np.cumsum([0, *rows])
        self.size, self.width = sum(rows) * hashing.FEATURES, levels * hashing.FEATURES

    def __call__(self, points: Tensor, table: Tensor) -> Tensor:
        if points.device.type == "cpu":
            return _Encode.apply(points, table, self.layout)
        return self._on_cuda(points, table)

    @cached_property
    def _on_cuda(self) -> Callable[[Tensor, Tensor], Tensor]:
        if not importlib.util.find_spec("tinycudann"):
            return self.with_torch
        import tinycudann

        encoding = tinycudann.Encoding(3, self.config, dtype=torch.float32)
        return lambda points, table: torch.func.functional_call(encoding, {"params": table}, points)

    def with_torch(self, points: Tensor, table: Tensor) -> Tensor:
        scales, resolutions, starts = (array.tolist() for array in self.layout)
        corners = (
            torch.arange(8, device=points.device)[:, None] >> torch.arange(3, device=points.device)
            & 1
        )
        table, levels = table.view(-1, hashing.FEATURES), []
        for scale, side, (start, stop) in zip(
            scales, resolutions, itertools.pairwise(starts), strict=True
        ):
            position = points[:, None] * scale + 0.5
            x, y, z = (position.floor().long() + corners).unbind(-1)
            if side**3 > stop - start:
                rows = x * hashing.PRIMES[0] ^ y * hashing.PRIMES[1] ^ z * hashing.PRIMES[2]
            else:
                rows = x + side * (y + side * z)
            weights = torch.where(corners == 1, position.frac(), 1 - position.frac()).prod(dim=-1)
            values = table[start:stop].index_select(0, rows.flatten() % (stop - start))
            levels.append((weights[..., None] * values.view(*rows.shape, -1)).sum(dim=1))
        return torch.cat(levels, dim=1)


class _Encode(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, points: Tensor, table: Tensor, layout: Any) -> Tensor:
        ctx.points, ctx.layout = as_array(points), layout
        rows = as_array(table).reshape(-1, hashing.FEATURES)
        return torch.from_numpy(hashing.encode(ctx.points, rows, *layout))

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        d_table = hashing.encode_backward(ctx.points, as_array(pulls[0]), *ctx.layout)
        return None, torch.from_numpy(d_table).flatten(), None
