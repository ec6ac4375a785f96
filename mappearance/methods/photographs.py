"""Serves training photographs as 8-bit tensors, within a bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor

from mappearance.bundle import TrainingView

HOST_BYTES = 512 << 20
GPU_SHARE = 0.4
_READ_AHEAD = 16


class Photograph(NamedTuple):
    view: int
    """Its place in `Bundle.train`."""
    pixels: Tensor
    """3 × height × width, uint8."""
    mask: Tensor | None
    """Height × width; False marks a pixel to ignore."""


class Photographs:
    """Keeps as many as fit on the device; threads decode the rest ahead of their turn."""

    def __init__(self, views: Sequence[TrainingView], device: torch.device) -> None:
        self.views, self.device = views, device
        on_gpu = device.type == "cuda"
        room = GPU_SHARE * torch.cuda.mem_get_info(device)[0] if on_gpu else HOST_BYTES
        sizes = [
            view.camera.width * view.camera.height * (3 + bool(view.mask_path)) for view in views
        ]
        fitting = int((torch.tensor(sizes).cumsum(0) <= room).sum())
        self.pool = ThreadPoolExecutor(min(8, torch.get_num_threads()))
        self.kept = list(self.pool.map(self._decode, range(fitting)))

    def _decode(self, index: int) -> Photograph:
        view = self.views[index]
        pixels, mask = torch.from_numpy(view.pixels().transpose(2, 0, 1).copy()), view.mask()
        valid = None if mask is None else torch.from_numpy(mask).to(self.device)
        return Photograph(index, pixels.to(self.device), valid)

    def stream(self, order: Iterable[int]) -> Iterator[Photograph]:
        waiting: deque[Photograph | Future[Photograph]] = deque()

        def first() -> Photograph:
            item = waiting.popleft()
            return item.result() if isinstance(item, Future) else item

        for index in order:
            kept = index < len(self.kept)
            waiting.append(self.kept[index] if kept else self.pool.submit(self._decode, index))
            if len(waiting) > _READ_AHEAD:
                yield first()
        while waiting:
            yield first()
