"""Times our scorer against nerfbaselines' metric functions on the same pictures, in one run.

    pip install --no-deps --target PEER nerfbaselines
    PYTHONPATH=PEER python benchmarks/scoring_speed.py

Both sides score PSNR, SSIM and LPIPS-VGG on the CPU, taking turns view by view, after a warm-up.
"""

import os
import time
from collections.abc import Callable
from types import SimpleNamespace
from unittest import mock

import numpy as np
import safetensors.torch
import torch
import torchvision
import typer
from nerfbaselines import metrics as peer
from PIL import Image

from mappearance.scoring.metrics import DEFAULT_METRICS, Scorer
from mappearance.scoring.weights import trunk_file

TOLERANCE = {"psnr": 1e-4, "ssim": 1e-4, "lpips_vgg": 1e-3}
Scores = list[dict[str, float]]


def cached_vgg(**_: object) -> SimpleNamespace:
    """torchvision's VGG from the copy that we score with, which spares a second download."""
    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    weights = safetensors.torch.load_file(trunk_file("vgg"))
    features.load_state_dict({name: weights[f"features.{name}"] for name in features.state_dict()})
    return SimpleNamespace(features=features)


def peer_scores(truth: np.ndarray, _: None, renders: list[np.ndarray]) -> Scores:
    photograph = truth.astype(np.float32) / 255
    return [
        {name: float(getattr(peer, name)(photograph, render)) for name in DEFAULT_METRICS}
        for render in (render.astype(np.float32) / 255 for render in renders)
    ]


def main(views: int = 12, baselines: int = 4, width: int = 256, height: int = 192) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # nerfbaselines would take a GPU if it saw one
    rng = np.random.default_rng(0)

    def blotches(cells: int) -> np.ndarray:
        coarse = Image.fromarray(rng.integers(0, 256, (cells, cells, 3), np.uint8))
        return np.array(coarse.resize((width, height)))

    sides: dict[str, Callable[..., Scores]] = {"mappear": Scorer().score, "peer": peer_scores}
    seconds, apart = dict.fromkeys(sides, 0.0), dict.fromkeys(DEFAULT_METRICS, 0.0)
    with mock.patch("torchvision.models.vgg16", cached_vgg):
        for score in sides.values():
            score(blotches(8), None, [blotches(8)])
    for _ in range(views):
        truth = blotches(48)
        renders = [truth // 4 * 3 + blotches(24) // 4 for _ in range(baselines)]
        scores = []
        for side, score in sides.items():
            start = time.perf_counter()
            scores.append(score(truth, None, renders))
            seconds[side] += time.perf_counter() - start
        for ours, theirs in zip(*scores, strict=True):
            apart = {name: max(apart[name], abs(ours[name] - theirs[name])) for name in apart}

    print(f"{views} views of {width}x{height}, {baselines} baselines", end=", ")
    print(f"{torch.get_num_threads()} threads")
    print(f"mappear {seconds['mappear']:.2f} s, nerfbaselines {seconds['peer']:.2f} s")
    print(f"{seconds['peer'] / seconds['mappear']:.2f} times as fast")
    print("largest difference:", ", ".join(f"{name} {gap:.1e}" for name, gap in apart.items()))
    if any(apart[name] > TOLERANCE[name] for name in apart):
        raise SystemExit("The values disagree.")


if __name__ == "__main__":
    typer.run(main)
