"""Lens models, through pycolmap: rays, and the pinhole that stands in for a distorted lens."""

from functools import lru_cache

import numpy as np
import pycolmap

from mappearance.scene.model import Lens

MAX_ZOOM = 4.0


def checked(model: str, width: float, height: float, params: tuple[float, ...]) -> Lens:
    """A lens from a file's numbers, or a ValueError that says what is wrong with them."""
    if model not in pycolmap.CameraModelId.__members__ or model == "INVALID":
        raise ValueError(f"the camera model {model} is not one of COLMAP's")
    if not (np.isfinite(params).all() and 1 <= width < 1e6 and 1 <= height < 1e6):
        raise ValueError(f"a camera's size or parameters are impossible: {width}×{height} {params}")
    lens = Lens(model, round(width), round(height), tuple(map(float, params)))
    camera = _camera(lens)
    if not camera.is_perspective():
        raise ValueError(f"{model} images must first be cut into perspective views")
    if not camera.verify_params():
        raise ValueError(f"a {model} camera needs {camera.params_info}")
    if min(camera.focal_length_x, camera.focal_length_y) <= 0:
        raise ValueError("a focal length is not positive")
    return lens


def _camera(lens: Lens) -> pycolmap.Camera:
    return pycolmap.Camera(
        model=lens.model, width=lens.width, height=lens.height, params=lens.params
    )


def rays(lens: Lens, xy: np.ndarray) -> np.ndarray:
    """N × 2 normalised, undistorted coordinates of pixels at the lens's stated size."""
    return np.asarray(_camera(lens).cam_from_img(np.reshape(xy, (-1, 2)).astype(np.float64)))


def project(lens: Lens, directions: np.ndarray) -> np.ndarray:
    """The inverse of `rays`."""
    return _camera(lens).img_from_cam(np.column_stack([directions, np.ones(len(directions))]))


def is_pinhole(lens: Lens) -> bool:
    camera = _camera(lens)
    return camera.is_perspective_pinhole() and camera.is_undistorted()


@lru_cache(maxsize=1 << 14)
def pinhole(lens: Lens) -> tuple[float, float, float, float]:
    """fx, fy, cx, cy at the lens's size, zoomed in until every pixel was photographed."""
    camera = _camera(lens)
    focal = np.array([camera.focal_length_x, camera.focal_length_y])
    centre = np.array([camera.principal_point_x, camera.principal_point_y])
    size = np.array([lens.width, lens.height])
    along, zero = np.linspace(0, 1, 33), np.zeros(33)
    edges = np.hstack([[along, zero], [along, zero + 1], [zero, along], [zero + 1, along]]).T * size

    def covered(zoom: float) -> bool:
        directions = (edges - centre) / (focal * zoom)
        xy = project(lens, directions)
        # A distortion polynomial folds back beyond the field that it was fitted in.
        inside = ((xy > -1e-6) & (xy < size + 1e-6)).all()
        return bool(inside) and np.allclose(rays(lens, xy), directions, atol=1e-4)

    low, high = 1.0, 1.0 if is_pinhole(lens) or covered(1.0) else MAX_ZOOM
    if high > low and not covered(high):
        raise ValueError(f"its {lens.model} camera {lens.params} cannot be undistorted")
    while high - low > 1e-3:
        middle = (low + high) / 2
        low, high = (low, middle) if covered(middle) else (middle, high)
    return (*(focal * high).tolist(), *centre.tolist())
