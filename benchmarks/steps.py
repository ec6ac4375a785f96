"""The time of one training step on a CPU: by appearance model, by part, and at ten times the size.

    python -m benchmarks.steps [--data SCENE]

Each model first trains until it has its budget of splats. Rivals then take turns, step by step.
"""

import pkgutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import typer

import mappearance
from benchmarks.measuring import rescaled_bundle
from mappearance.bundle import read_bundle
from mappearance.kernels.cpu import binning, blend
from mappearance.kernels.hash_encoding import HashEncoding
from mappearance.methods.interface import Setup
from mappearance.methods.optimiser import Optimiser
from mappearance.methods.photographs import Photographs
from mappearance.methods.registry import resolve_baseline
from mappearance.methods.trainer import learning_rates

CPU = torch.device("cpu")
GROWING_STEPS = 300
Step = Callable[[], None]


def stepper(name: str, bundle_path: Path, *overrides: str, warm_up: int = GROWING_STEPS) -> Step:
    """Trains for `warm_up` steps, and returns a function that takes one more at full size."""
    spec = resolve_baseline(name, preset="quick", steps=2 * warm_up, overrides=overrides)
    method = pkgutil.resolve_name(spec.definition.method)(Setup(spec.settings, 0, "cpu", Path()))
    bundle = read_bundle(bundle_path)
    model = method.representation(bundle, method.settings, CPU)
    optimiser = Optimiser(learning_rates(model))
    photographs, taken = Photographs(bundle.train, CPU).kept, 0

    def step() -> None:
        nonlocal taken
        batch = [
            photographs[(7 * taken + i) % len(photographs)] for i in range(model.views_per_step)
        ]
        model.learn(batch, taken if taken < warm_up else 2 * warm_up - 1, 0)
        optimiser.step(0.5)
        taken += 1

    for _ in range(warm_up):
        step()
    return step


def milliseconds(steps: dict[str, Step], rounds: int = 60) -> dict[str, float]:
    totals = dict.fromkeys(steps, 0.0)
    for _ in range(0, rounds, 10):
        for name, step in steps.items():
            start = time.perf_counter()
            for _ in range(10):
                step()
            totals[name] += time.perf_counter() - start
    return {name: 1000 * total / rounds for name, total in totals.items()}


def report(title: str, times: dict[str, float]) -> None:
    first = next(iter(times.values()))
    print(
        f"{title}:",
        "; ".join(f"{name} {ms:.1f} ms ({ms / first:.2f}x)" for name, ms in times.items()),
    )


def against_own_kernels(step: Step, rounds: int = 60) -> dict[str, float]:
    spent: Counter[str] = Counter()

    def timed(kernel: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = kernel(*arguments)
            spent["kernels"] += time.perf_counter() - start
            return result

        return call

    with ExitStack() as stack:
        for module, name in ((binning, "bin_splats"), (blend, "blend"), (blend, "blend_backward")):
            stack.enter_context(mock.patch.object(module, name, timed(getattr(module, name))))
        whole = milliseconds({"whole step": step}, rounds)
    return {"sort, blend and blend backward": 1000 * spent["kernels"] / rounds} | whole


def main(data: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        mappearance.split("dl3dv", data=data, out=scratch / "split")
        small, medium, large = (
            rescaled_bundle(scratch / "split/bundle", scratch / str(size[0]), size, 60)
            for size in ((256, 192), (480, 270), (810, 607))
        )
        models = {name: stepper(f"splat-{name}", small) for name in ("none", "metadata", "relight")}
        report("60,000 splats, 256x192", milliseconds(models))
        hundred_thousand = stepper("splat-none", medium, "max_splats=100000")
        report("100,000 splats, 480x270", against_own_kernels(hundred_thousand))
        sizes = {
            "30,000 splats, 256x192": stepper("splat-none", small, "max_splats=30000"),
            "10x the splats": stepper("splat-none", small, "max_splats=300000"),
            "10x the pixels": stepper("splat-none", large, "max_splats=30000"),
        }
        report("growth", milliseconds(sizes, 30))

        kernel = stepper("hashgrid-none", small, warm_up=20)

        def plain() -> None:
            with mock.patch.object(HashEncoding, "__call__", HashEncoding.with_torch):
                kernel()

        report("hashgrid", milliseconds({"our kernel": kernel, "plain torch": plain}, 20))


if __name__ == "__main__":
    typer.run(main)
