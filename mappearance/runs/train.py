"""Trains from a bundle alone, as on a GPU node that has neither the scene nor its readers."""

from collections.abc import Sequence
from pathlib import Path

from mappearance.bundle import read_bundle
from mappearance.kernels.devices import choose_device
from mappearance.methods.registry import DEFAULT_BASELINES, resolve_baselines
from mappearance.runs.launch import parse_seeds, run_method
from mappearance.runs.method_result import MethodResult


def train(
    bundle: str | Path,
    *,
    out: str | Path,
    baseline: str | Path | Sequence[str | Path] = DEFAULT_BASELINES[0],
    preset: str | Path = "quick",
    seed: int | Sequence[int] = 0,
    steps: int | None = None,
    overrides: Sequence[str] = (),
    device: str = "auto",
) -> dict[Path, MethodResult]:
    """Train and render; return each job's folder and its result.

    One job fills `out`. Several baselines or seeds each fill out/BASELINE/seedN.
    """
    names = [baseline] if isinstance(baseline, str | Path) else baseline
    specs = resolve_baselines(names, preset=preset, steps=steps, overrides=overrides)
    seeds = parse_seeds(seed)
    given, out = Path(bundle).expanduser(), Path(out).expanduser()
    root = read_bundle(given / "bundle" if (given / "split.json").is_file() else given).root
    device = choose_device(device)
    jobs = {out / spec.name / f"seed{n}": (spec, n) for spec in specs for n in seeds}
    if len(jobs) == 1:
        jobs = {out: (specs[0], seeds[0])}
    return {
        folder: run_method(spec, root, folder, seed=n, device=device, forbidden=[out])
        for folder, (spec, n) in jobs.items()
    }
