"""Where to sample along rays. Edges are rays × (samples + 1), from 0 (near) to 1 (infinity)."""

import torch
from torch import Tensor

_LINEAR_SHARE = 0.75
_NEAR = 0.03
_EVERYWHERE = 0.02  # the share of samples that ignores the proposal


def distances(edges: Tensor, reach: Tensor) -> Tensor:
    """Even in distance as far as `reach`, and even in disparity beyond."""
    beyond = (1 - _LINEAR_SHARE) / (1.001 - edges)
    return _NEAR + reach[:, None] * torch.where(
        edges < _LINEAR_SHARE, edges / _LINEAR_SHARE, beyond.clamp(min=1)
    )


def even_edges(jitter: Tensor, samples: int) -> Tensor:
    """`jitter` is rays × 1, in [0, 1)."""
    return (torch.arange(samples + 1, device=jitter.device) + jitter) / (samples + 1)


def resample(edges: Tensor, weights: Tensor, quantiles: Tensor) -> Tensor:
    weights = weights + _EVERYWHERE / weights.shape[1]
    cumulative = _from_zero(weights)
    cumulative /= cumulative[:, -1:].clone()
    above = torch.searchsorted(cumulative, quantiles, right=True).clamp_(1, weights.shape[1])
    low, high = cumulative.gather(1, above - 1), cumulative.gather(1, above)
    share = ((quantiles - low) / (high - low)).clamp_(0, 1)
    return torch.lerp(edges.gather(1, above - 1), edges.gather(1, above), share)


def blending_weights(log_density: Tensor, edges: Tensor) -> Tensor:
    """Density is per unit of edge, so that far samples are not opaque by their length alone."""
    optical_depth = (log_density + 1).clamp(-15, 12).exp() * edges.diff()
    return -(-_from_zero(optical_depth)).exp().diff()


def envelope_loss(edges: Tensor, weights: Tensor, coarse_edges: Tensor, coarse: Tensor) -> Tensor:
    """Teaches the proposal to cover the field's weights (Mip-NeRF 360's interlevel loss)."""
    cumulative, last = _from_zero(coarse), coarse.shape[1]
    above = torch.searchsorted(coarse_edges, edges, right=True)
    bound = cumulative.gather(1, above[:, 1:].clamp(max=last)) - cumulative.gather(
        1, (above[:, :-1] - 1).clamp(min=0)
    )
    weights = weights.detach()
    return ((weights - bound).relu().square() / (weights + 1e-5)).sum(dim=1).mean()


def distortion_loss(edges: Tensor, weights: Tensor) -> Tensor:
    """Draws each ray's weights together into a surface."""
    middles = (edges[:, 1:] + edges[:, :-1]) / 2
    between = middles * weights.cumsum(dim=1) - (weights * middles).cumsum(dim=1)
    return (weights * (2 * between + weights * edges.diff() / 3)).sum(dim=1).mean()


def _from_zero(values: Tensor) -> Tensor:
    return torch.nn.functional.pad(values.cumsum(dim=1), (1, 0))
