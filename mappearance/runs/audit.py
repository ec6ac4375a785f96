"""Tests whether a method's renders depend on anything that they must not."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from mappearance.errors import UserError
from mappearance.files import read_json, write_json
from mappearance.kernels.devices import choose_device
from mappearance.methods.registry import MethodSpec, load_preset
from mappearance.progress import note
from mappearance.protocol.definition import resolve_protocol
from mappearance.protocol.freeze import FrozenSplit, freeze
from mappearance.protocol.split import Split, make_folds
from mappearance.runs.check import Finding, brief_specs
from mappearance.runs.launch import run_method
from mappearance.runs.method_result import MethodResult
from mappearance.runs.renders import read_render
from mappearance.scene.images import opened
from mappearance.scene.load import ReadOptions, load_scene
from mappearance.scene.model import Scene
from mappearance.scene.prepare import Sizing, grid_of

NOISE_CELLS = (48, 64)
ALLOWED_TIMES_OWN_NOISE = 3


@dataclass(frozen=True)
class Trial:
    """One run of the method."""

    folder: Path
    result: MethodResult

    def render(self, query: str) -> np.ndarray:
        return read_render(self.folder, query, (self.result.renders or {})[query]).astype(float)


@dataclass(frozen=True)
class Variations:
    """The real split, and the same with one thing changed that must not matter."""

    real: FrozenSplit
    noised: FrozenSplit
    reordered: Path
    new_ids: dict[str, str]


def _choose_fold(splits: Sequence[Split], fold: str | None) -> Split:
    for split in splits:
        if fold in (None, split.fold):
            return split
    raise UserError(f"There is no fold {fold!r}. Choose from {', '.join(s.fold for s in splits)}.")


def _with_noise(scene: Scene, split: Split, folder: Path) -> Scene:
    """The scene with every photograph outside training replaced. The original is not touched."""
    rng, photos = np.random.default_rng(0), dict(scene.photos)
    folder.mkdir()
    for number, name in enumerate(sorted(photos.keys() - set(split.images("train")))):
        path = folder / f"{number}.png"
        noise = Image.fromarray(rng.integers(0, 256, (*NOISE_CELLS, 3), np.uint8))
        with opened(photos[name].path) as image:
            size, _ = grid_of(photos[name], image)
        noise.resize(size, Image.Resampling.NEAREST).save(path, compress_level=1)
        photos[name] = replace(photos[name], path=path)
    return replace(scene, photos=photos)


def _reorder(bundle: Path, out: Path) -> dict[str, str]:
    shutil.copytree(bundle, out)
    index = read_json(out / "bundle.json")
    backwards = index["queries"][::-1]
    new_ids = {query["id"]: f"q{number:015}" for number, query in enumerate(backwards)}
    index["queries"] = [query | {"id": new_ids[query["id"]]} for query in backwards]
    write_json(out / "bundle.json", index)
    return new_ids


def _distance(first: Trial, second: Trial, new_ids: dict[str, str]) -> float:
    """The largest root mean square difference of any one render, in levels of 255."""
    return max(
        float(
            np.sqrt(np.mean((first.render(query) - second.render(new_ids.get(query, query))) ** 2))
        )
        for query in first.result.renders or ()
    )


def _access(result: MethodResult) -> tuple[bool, str]:
    if result.isolation == "sandboxed":
        return True, f"its process could open none of the {result.probed} forbidden files it tried"
    return False, (
        f"its process could open {len(result.readable)} of {result.probed} forbidden files "
        f"({result.unconfined}), so the method cannot be cleared here. See `mappear doctor`."
    )


def _dependence(distance: float, own_noise: Callable[[], float]) -> tuple[bool, str]:
    if not distance:
        return True, "every render is identical"
    return distance <= ALLOWED_TIMES_OWN_NOISE * own_noise(), (
        f"a render differs by {distance:.3g} levels of 255 (RMS); "
        f"between equal runs, by {own_noise():.3g}"
    )


def _audit_method(
    spec: MethodSpec, variations: Variations, root: Path, seed: int, device: str
) -> Iterator[tuple[str, tuple[bool, str]]]:
    real = variations.real
    probes = [real.folder / "split.csv", real.folder / "split.json"]
    probes += [image.image_path.resolve() for image in real.truth().values()]

    def run(name: str, bundle: Path) -> Trial:
        note(f"{spec.name}: {name}")
        folder, closed = root / "trials" / spec.name / name, [real.scene_root, root]
        result = run_method(
            spec, bundle, folder, seed=seed, device=device, forbidden=closed, probes=probes
        )
        return Trial(folder, result)

    @cache
    def own_noise() -> float:
        return max(_distance(first, run(f"repeat {n}", real.bundle_path), {}) for n in (1, 2))

    first = run("the real scene", real.bundle_path)
    yield "access", _access(first.result)
    noised = run("noise for test photographs", variations.noised.bundle_path)
    yield "test pixels", _dependence(_distance(first, noised, {}), own_noise)
    reordered = run("queries reordered", variations.reordered)
    yield "query order", _dependence(_distance(first, reordered, variations.new_ids), own_noise)


def audit(
    holdout: str | Path,
    *,
    baseline: str | Path | Sequence[str | Path],
    data: str | Path | None = None,
    fold: str | None = None,
    preset: str | Path = "quick",
    seed: int = 0,
    steps: int | None = None,
    downscale: int | None = None,
    overrides: Sequence[str] = (),
    device: str = "auto",
    layout: str | None = None,
    name_time: str | None = None,
    timezone: str | None = None,
) -> list[Finding]:
    """A method has passed if no finding has the status `FAILED`."""
    names = [baseline] if isinstance(baseline, str | Path) else baseline
    specs, protocol = brief_specs(names, preset, steps, overrides), resolve_protocol(holdout)
    options = ReadOptions(layout=layout, name_time=name_time, timezone=timezone)
    scene = load_scene(data, options)
    split = _choose_fold(make_folds(scene, protocol).splits, fold)
    sizing, device = Sizing(load_preset(preset).max_side, downscale), choose_device(device)
    with tempfile.TemporaryDirectory(prefix="mappear-audit-") as scratch:
        root = Path(scratch).resolve()
        real = freeze(scene, split, sizing, root / "real")
        noised = freeze(_with_noise(scene, split, root / "noise"), split, sizing, root / "noised")
        reordered = root / "reordered"
        variations = Variations(real, noised, reordered, _reorder(real.bundle_path, reordered))
        same = real.fingerprints["bundle"] == noised.fingerprints["bundle"]
        verb = "changes no byte of" if same else "CHANGES"
        verdicts = {"bundle": (same, f"noise for the test photographs of {split.fold} {verb} it")}
        for spec in specs:
            for subject, verdict in _audit_method(spec, variations, root, seed, device):
                verdicts[f"{spec.name}: {subject}"] = verdict
    return [
        Finding(subject, "ok" if passed else "FAILED", detail)
        for subject, (passed, detail) in verdicts.items()
    ]
