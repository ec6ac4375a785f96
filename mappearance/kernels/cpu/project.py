"""Projects Gaussians onto the screen, and carries gradients back, sixteen at a time."""

import math
from typing import Any

import numpy as np
from numba import prange

from mappearance.kernels.conventions import BLOCK, DILATION, FRUSTUM_MARGIN, MIN_ALPHA, NEAR
from mappearance.kernels.cpu.lanes import (
    absolute,
    any_lane,
    inline,
    load16,
    maximum,
    minimum,
    parallel,
    sqrt,
    store,
    where,
)

# Rows of the `screen` table. A reach is half the height of the visible ellipse, and 0 if culled.
X, Y, CONIC_A, CONIC_B, CONIC_C, LOG_OPACITY, DEPTH, REACH = range(8)
# Rows of its gradient: position, covariance, log opacity, and the position's absolute gradient.
D_X, D_Y, D_COV_A, D_COV_B, D_COV_C, D_LOG_OPACITY, ABS_X, ABS_Y = range(8)
ROWS = 8

LOG_MIN_ALPHA = math.log(MIN_ALPHA)


@inline
def _load3(table: np.ndarray, at: int) -> Any:
    return load16(table, (0, at)), load16(table, (1, at)), load16(table, (2, at))


@inline
def _store_rows(table: np.ndarray, at: int, rows: Any) -> None:
    for row in range(len(rows)):
        store(table, (row, at), rows[row])


@inline
def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _cross(a: Any, b: Any) -> Any:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _mix(p: Any, a: Any, q: Any, b: Any) -> Any:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


@inline
def _combine(weights: Any, vectors: Any) -> Any:
    return _mix(1.0, _mix(weights[0], vectors[0], weights[1], vectors[1]), weights[2], vectors[2])


@inline
def _in_camera(means: np.ndarray, at: int, pose: Any) -> Any:
    mean = _load3(means, at)
    return (
        _dot(mean, pose[0]) + pose[0][3],
        _dot(mean, pose[1]) + pose[1][3],
        _dot(mean, pose[2]) + pose[2][3],
    )


@inline
def _pose_rows(pose: np.ndarray) -> Any:
    return (
        (pose[0, 0], pose[0, 1], pose[0, 2], pose[0, 3]),
        (pose[1, 0], pose[1, 1], pose[1, 2], pose[1, 3]),
        (pose[2, 0], pose[2, 1], pose[2, 2], pose[2, 3]),
    )


@inline
def _screen_axis(slope: Any, inverse_z: Any, axis: Any, forward: Any, lens: Any) -> Any:
    """One pixel coordinate, its derivative by world position, and whether that was not clamped."""
    focal, centre, size = lens
    low, high = (
        (-FRUSTUM_MARGIN * size - centre) / focal,
        ((1 + FRUSTUM_MARGIN) * size - centre) / focal,
    )
    zoom = focal * inverse_z
    derivative = _mix(zoom, axis, -zoom * minimum(maximum(slope, low), high), forward)
    return focal * slope + centre, derivative, (slope > low) & (slope < high)


@inline
def _unit_quaternion(quats: np.ndarray, at: int) -> Any:
    w, v = (
        load16(quats, (0, at)),
        (load16(quats, (1, at)), load16(quats, (2, at)), load16(quats, (3, at))),
    )
    inverse_norm = 1.0 / sqrt(maximum(w * w + _dot(v, v), 1e-24))
    return (
        w * inverse_norm,
        (v[0] * inverse_norm, v[1] * inverse_norm, v[2] * inverse_norm),
        inverse_norm,
    )


@inline
def _principal_axes(w: Any, v: Any) -> Any:
    x, y, z = v
    return (
        (1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)),
        (2.0 * (x * y - w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + w * x)),
        (2.0 * (x * z + w * y), 2.0 * (y * z - w * x), 1.0 - 2.0 * (x * x + y * y)),
    )


@inline
def _along(derivative: Any, axes: Any) -> Any:
    return _dot(derivative, axes[0]), _dot(derivative, axes[1]), _dot(derivative, axes[2])


@inline
def _times(a: Any, b: Any) -> Any:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inline
def _footprint(means: np.ndarray, quats: np.ndarray, at: int, pose: Any, lens: Any) -> Any:
    x, y, z = _in_camera(means, at, pose)
    inverse_z = 1.0 / maximum(z, NEAR)
    slopes = x * inverse_z, y * inverse_z
    across = _screen_axis(slopes[0], inverse_z, pose[0], pose[2], lens[0])
    down = _screen_axis(slopes[1], inverse_z, pose[1], pose[2], lens[1])
    rotation = _unit_quaternion(quats, at)
    return z, inverse_z, slopes, across, down, rotation, _principal_axes(rotation[0], rotation[1])


@inline
def _project_block(
    means: Any,
    quats: Any,
    scales: Any,
    log_opacities: Any,
    pose: Any,
    lens: Any,
    screen: Any,
    at: int,
) -> None:
    z, _, _, across, down, _, axes = _footprint(means, quats, at, _pose_rows(pose), lens)
    scale = _load3(scales, at)
    m, n = _times(scale, _along(across[1], axes)), _times(scale, _along(down[1], axes))
    a, b, c = _dot(m, m) + DILATION, _dot(m, n), _dot(n, n) + DILATION
    area = _cross(m, n)  # a·c − b² would cancel for long, thin splats
    inverse_det = 1.0 / (_dot(area, area) + DILATION * (a + c - DILATION))
    log_opacity = load16(log_opacities, (at,))
    level = 2.0 * maximum(log_opacity - LOG_MIN_ALPHA, 0.0)
    reach_x, reach_y = sqrt(level * a), sqrt(level * c)
    half_width, half_height = 0.5 * lens[0][2], 0.5 * lens[1][2]
    seen = (
        (z > NEAR)
        & (absolute(across[0] - half_width) < reach_x + half_width)
        & (absolute(down[0] - half_height) < reach_y + half_height)
        & (inverse_det > 0.0)
    )
    conic = c * inverse_det, -b * inverse_det, a * inverse_det
    reach = where(seen, reach_y, 0.0)
    _store_rows(
        screen, at, (across[0], down[0], conic[0], conic[1], conic[2], log_opacity, z, reach)
    )


@parallel
def project(
    means: Any, quats: Any, scales: Any, log_opacities: Any, pose: Any, lens: Any
) -> np.ndarray:
    """`pose` is world to camera; `lens` has focal length, centre and size in a row for x and y."""
    screen = np.empty((ROWS, means.shape[1]), np.float32)
    for block in prange(means.shape[1] // BLOCK):
        _project_block(
            means, quats, scales, log_opacities, pose, _lens_rows(lens), screen, block * BLOCK
        )
    return screen


@inline
def _lens_rows(lens: np.ndarray) -> Any:
    return (lens[0, 0], lens[0, 1], lens[0, 2]), (lens[1, 0], lens[1, 1], lens[1, 2])


@inline
def _backward_block(
    means: Any, quats: Any, scales: Any, pose: Any, lens: Any, d_screen: Any, out: Any, at: int
) -> None:
    rows = _pose_rows(pose)
    _, inverse_z, slopes, across, down, rotation, axes = _footprint(means, quats, at, rows, lens)
    scale = _load3(scales, at)
    unit_m, unit_n = _along(across[1], axes), _along(down[1], axes)
    m, n = _times(scale, unit_m), _times(scale, unit_n)
    d_b = load16(d_screen, (D_COV_B, at))
    d_m = _mix(2.0 * load16(d_screen, (D_COV_A, at)), m, d_b, n)
    d_n = _mix(2.0 * load16(d_screen, (D_COV_C, at)), n, d_b, m)
    d_scale = _mix(1.0, _times(d_m, unit_m), 1.0, _times(d_n, unit_n))
    d_across, d_down = _combine(_times(scale, d_m), axes), _combine(_times(scale, d_n), axes)

    # A small turn moves each axis by turn × axis, so the turn's gradient is a torque.
    torque = _mix(1.0, _cross(d_across, across[1]), 1.0, _cross(d_down, down[1]))
    w, v, inverse_norm = rotation
    gain = 2.0 * inverse_norm
    d_w, d_v = -gain * _dot(torque, v), _mix(gain * w, torque, gain, _cross(torque, v))

    bend_x = where(across[2], inverse_z * _dot(d_across, rows[2]), 0.0)
    bend_y = where(down[2], inverse_z * _dot(d_down, rows[2]), 0.0)
    d_x = lens[0][0] * (load16(d_screen, (D_X, at)) - bend_x) * inverse_z
    d_y = lens[1][0] * (load16(d_screen, (D_Y, at)) - bend_y) * inverse_z
    shrink = inverse_z * (_dot(d_across, across[1]) + _dot(d_down, down[1]))
    d_mean = _combine((d_x, d_y, -(d_x * slopes[0] + d_y * slopes[1] + shrink)), rows)
    _store_rows(out, at, (*d_mean, d_w, *d_v, *d_scale))


@parallel
def project_backward(
    means: Any, quats: Any, scales: Any, pose: Any, lens: Any, d_screen: Any
) -> np.ndarray:
    """The gradients of means, quaternions and scales, stacked in ten rows."""
    out = np.empty((10, means.shape[1]), np.float32)
    for block in prange(means.shape[1] // BLOCK):
        _backward_block(means, quats, scales, pose, _lens_rows(lens), d_screen, out, block * BLOCK)
    return out


@inline
def _block_may_show(means: Any, radii: Any, pose: Any, lens: Any, at: int) -> bool:
    rows = _pose_rows(pose)
    x, y, z = _in_camera(means, at, rows)
    inverse_z = 1.0 / maximum(z, NEAR)
    sigmas = math.sqrt(-2 * LOG_MIN_ALPHA)
    radius = load16(radii, (at,))
    inside = z > NEAR
    for axis, offset in enumerate((x, y)):
        pixel, derivative, _ = _screen_axis(
            offset * inverse_z, inverse_z, rows[axis], rows[2], lens[axis]
        )
        reach = sigmas * sqrt(radius * radius * _dot(derivative, derivative) + DILATION)
        inside = inside & (absolute(pixel - 0.5 * lens[axis][2]) < reach + 0.5 * lens[axis][2])
    return any_lane(inside)


@parallel
def blocks_in_view(means: Any, radii: Any, pose: Any, lens: Any) -> np.ndarray:
    """Whether any splat of each block may touch the image, given its largest scale."""
    shown = np.empty(means.shape[1] // BLOCK, np.bool_)
    for block in prange(len(shown)):
        shown[block] = _block_may_show(means, radii, pose, _lens_rows(lens), block * BLOCK)
    return shown
