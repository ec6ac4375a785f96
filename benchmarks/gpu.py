"""On a GPU: check gsplat against the CPU kernels, then train every baseline, then race gsplat.

    python -m benchmarks.gpu SPLIT/bundle --out FOLDER

It needs only what `mappear train` does. Score FOLDER's renders later with `mappear score`.
"""

import dataclasses
import time
from pathlib import Path

import torch
import typer

import mappearance
from benchmarks.gsplat_recipe import psnr_of, train_reference
from mappearance.bundle import read_bundle
from mappearance.kernels.devices import choose_device, prepare_gsplat
from mappearance.kernels.rasteriser import Gaussians, rasterise
from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods.interface import Setup
from mappearance.methods.registry import resolve_baseline
from mappearance.methods.splat.model import SplatMethod
from tests.kernels.reference import random_scene

BASELINES = "splat-none", "splat-metadata", "splat-relight", "hashgrid-metadata"
TOLERANCE = 2e-3


def check_kernels() -> None:
    gaussians, colours, camera = random_scene(0, count=2000, size=(160, 120))
    results = []
    for device in ("cpu", "cuda"):
        tables = [table.to(device).clone().requires_grad_() for table in (*gaussians, colours)]
        raster = rasterise(Gaussians(*tables[:4]), tables[4], Viewpoint(camera, device), depth=True)
        (raster.image.square().sum() + raster.alpha.sum()).backward()
        images = raster.image, raster.alpha, raster.depth, raster.screen_gradient()
        results.append([t.detach().cpu() for t in (*images, *(table.grad for table in tables))])
    names = "image", "alpha", "depth", "screen gradient", *Gaussians._fields, "colours"
    errors = {
        name: float((a - b).norm() / a.norm()) for name, a, b in zip(names, *results, strict=True)
    }
    print("gsplat against the CPU kernels:", ", ".join(f"{k} {v:.1e}" for k, v in errors.items()))
    if not all(error < TOLERANCE for error in errors.values()):
        raise SystemExit("They disagree; nothing was timed.")


def race(bundle_path: Path, out: Path, preset: str, reference_steps: int) -> None:
    """Both sides leave every eighth training view out, and are scored on those."""
    whole = read_bundle(bundle_path)
    tested = whole.train[::8]
    rest = tuple(view for index, view in enumerate(whole.train) if index % 8)
    bundle = dataclasses.replace(whole, train=rest)

    def timed(train):
        torch.cuda.reset_peak_memory_stats()
        start = time.perf_counter()
        draw = train()
        torch.cuda.synchronize()
        seconds, memory = time.perf_counter() - start, torch.cuda.max_memory_allocated() / 2**20
        return psnr_of(draw, tested), seconds, memory

    def ours(steps):
        spec = resolve_baseline("splat-metadata", preset=preset, steps=steps, overrides=[])
        method = SplatMethod(Setup(spec.settings, 0, "cuda", out / f"race-{steps}"))
        method.train(bundle)
        return lambda view: method.model.draw(view.camera, view.metadata)

    goal, peer_seconds, memory = timed(lambda: train_reference(bundle, reference_steps, "cuda"))
    print(f"gsplat's recipe: {goal:.2f} dB in {peer_seconds:.0f} s, {memory:.0f} MB")
    for steps in (500, 1000, 2000, 4000, 8000, 16000):
        psnr, seconds, memory = timed(lambda steps=steps: ours(steps))
        cost = f"{seconds:.0f} s ({peer_seconds / seconds:.1f}x), {memory:.0f} MB"
        print(f"ours, {steps} steps: {psnr:.2f} dB in {cost}")
        if psnr >= goal:
            break


def main(
    bundle: Path, out: Path = Path("runs/gpu"), preset: str = "quick", reference_steps: int = 7000
) -> None:
    if out.exists():
        raise SystemExit(
            f"{out} exists, and a resumed training cannot be timed. Name a new folder."
        )
    choose_device("cuda")
    prepare_gsplat()
    print(torch.cuda.get_device_name())
    check_kernels()
    for name in BASELINES:
        jobs = mappearance.train(
            bundle, baseline=name, preset=preset, device="cuda", out=out / name
        )
        (result,) = jobs.values()
        memory = result.peak_gpu_memory_bytes / 2**20
        print(f"{name}: {result.isolation}, {result.train_seconds:.1f} s, {memory:.0f} MB")
    race(bundle, out, preset, reference_steps)


if __name__ == "__main__":
    typer.run(main)
