"""The pinhole camera that bundles, methods and renders share."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

OPENGL_FLIP = np.diag([1.0, -1.0, -1.0, 1.0])
"""Turns a camera's OpenCV axes into OpenGL's, and back."""


@dataclass(frozen=True, eq=False)
class Camera:
    """OpenCV axes: x right, y down, z forward. The first pixel's centre is at (0.5, 0.5)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    world_to_camera: np.ndarray
    """4×4, float64."""

    @property
    def centre(self) -> np.ndarray:
        return -self.world_to_camera[:3, :3].T @ self.world_to_camera[:3, 3]

    @property
    def forward(self) -> np.ndarray:
        return self.world_to_camera[2, :3]

    @property
    def intrinsics(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resized(self, width: int, height: int) -> Self:
        x, y = width / self.width, height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * x,
            fy=self.fy * y,
            cx=self.cx * x,
            cy=self.cy * y,
        )

    def recentred(self, origin: np.ndarray, scale: float = 1.0) -> Self:
        """The same view of a world in which each point p has moved to (p - origin) * scale."""
        pose = self.world_to_camera.copy()
        pose[:3, 3] = (pose[:3, 3] + pose[:3, :3] @ origin) * scale
        return replace(self, world_to_camera=pose)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"world_to_camera": self.world_to_camera.tolist()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        pose = np.array(fields["world_to_camera"], dtype=np.float64).reshape(4, 4)
        return cls(**dict[str, Any](fields, world_to_camera=pose))
