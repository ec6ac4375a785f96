"""The conformance check: runs a method on a small, awkward bundle that needs no scene."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from PIL import Image

from mappearance.bundle import FORMAT
from mappearance.camera import Camera
from mappearance.files import write_json
from mappearance.kernels.devices import choose_device
from mappearance.methods.overrides import parse_overrides
from mappearance.methods.registry import MethodSpec, resolve_baselines
from mappearance.runs.launch import run_method

BRIEF_STEPS = 20
SIZES = ((64, 48), (45, 67))
SUMMER_DAY = {
    "timestamp": "2024-06-21T12:00:00-04:00",
    "latitude": 39.33,
    "longitude": -76.62,
    "height": 1.7,
    "sun_azimuth": 133.0,
    "sun_elevation": 68.0,
    "device": "phone",
    "season": "summer",
    "weather": "clear",
    "time_of_day": "day",
    "elevation": "ground",
}


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["ok", "note", "FAILED"]
    detail: str


def brief_specs(
    names: Sequence[str | Path], preset: str | Path, steps: int | None, overrides: Sequence[str]
) -> list[MethodSpec]:
    """Unless told otherwise, a method that counts steps takes only a few."""
    specs = resolve_baselines(names, preset=preset, steps=steps, overrides=overrides)
    untold = steps is None and "steps" not in parse_overrides(overrides)
    if untold and any("steps" in spec.settings for spec in specs):
        return resolve_baselines(names, preset=preset, steps=BRIEF_STEPS, overrides=overrides)
    return specs


def _camera(index: int) -> dict[str, Any]:
    width, height = SIZES[index % 2]
    pose = np.eye(4)
    pose[:3, 3] = np.cos(index), np.sin(index), 4
    return Camera(width, height, 60.0, 62.0, 0.45 * width, 0.55 * height, pose).to_json()


def write_trial_bundle(root: Path) -> Path:
    """Two image sizes, off-centre cameras, a mask, an unseen label and a query without metadata."""
    rng = np.random.default_rng(0)
    (root / "images").mkdir(parents=True)
    train = []
    for index in range(6):
        image = Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8))
        image.resize(SIZES[index % 2]).save(root / f"images/{index}.png")
        view = {"camera": _camera(index), "metadata": SUMMER_DAY, "session": f"s{index // 3}"}
        train.append(view | {"image": f"images/{index}.png"})
    Image.linear_gradient("L").resize(SIZES[0]).save(root / "mask.png")
    train[0]["mask"] = "mask.png"
    points = {
        "positions": rng.uniform(-1, 1, (200, 3)).astype(np.float32),
        "colours": rng.integers(0, 256, (200, 3), np.uint8),
    }
    safetensors.numpy.save_file(points, root / "points.safetensors")
    asked = {"seen": SUMMER_DAY, "unseen": SUMMER_DAY | {"weather": "fog"}, "unknown": {}}
    queries = [
        {"id": name, "camera": _camera(index), "metadata": metadata}
        for index, (name, metadata) in enumerate(asked.items(), len(train))
    ]
    fields = list(SUMMER_DAY)
    index_file = {"fields": fields, "labels": fields[-4:], "train": train, "queries": queries}
    write_json(root / "bundle.json", {"format": FORMAT} | index_file)
    return root


def check(
    baseline: str | Path,
    *,
    preset: str | Path = "quick",
    steps: int | None = None,
    overrides: Sequence[str] = (),
    device: str = "auto",
) -> list[Finding]:
    """Raises a UserError that says what to mend if the method does not conform."""
    [spec], device = brief_specs([baseline], preset, steps, overrides), choose_device(device)
    with tempfile.TemporaryDirectory(prefix="mappear-check-") as scratch:
        root = Path(scratch)
        bundle = write_trial_bundle(root / "bundle")
        first, again = (
            run_method(spec, bundle, root / name, seed=0, device=device, forbidden=[root])
            for name in ("first", "again")
        )
    repeats = first.renders == again.renders
    return [
        Finding("interface", "ok", f"{spec.name} trains, and renders each query at its size"),
        Finding(
            "seed",
            "ok" if repeats else "note",
            f"the same seed gives {'the same' if repeats else 'other'} renders on {device}",
        ),
        Finding("isolation", "note" if first.unconfined else "ok", first.unconfined or "sandboxed"),
    ]
