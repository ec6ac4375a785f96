"""A camera as the kernels take it, uploaded once so that a training step copies nothing."""

from functools import cached_property

import numpy as np
import torch

from mappearance.camera import Camera


class Viewpoint:
    def __init__(self, camera: Camera, device: torch.device | str) -> None:
        self.camera = camera
        self.width, self.height = camera.width, camera.height
        self.pose, self.intrinsics, self.centre = (
            torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=device)
            for array in (camera.world_to_camera, camera.intrinsics, camera.centre)
        )

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The pose and the lens, for the CPU kernels."""
        camera = self.camera
        lens = [[camera.fx, camera.cx, camera.width], [camera.fy, camera.cy, camera.height]]
        return self.pose.numpy(), np.array(lens, np.float32)

    def directions(self, columns: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """Unit rays (… × 3, in the world) through these pixel coordinates."""
        camera = self.camera
        x, y = torch.broadcast_tensors(
            (columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy
        )
        rays = torch.stack([x, y, torch.ones_like(x)], dim=-1) @ self.pose[:3, :3]
        return torch.nn.functional.normalize(rays, dim=-1)
