"""Results with invented scores and pictures, of any size, without training anything."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import pandas as pd
from PIL import Image

from mappearance.conditions.labels import MAIN_AXES, VALUES
from mappearance.runs.record import FoldRecord, Job, Scores
from mappearance.runs.results import Fold, Results
from mappearance.scoring.metrics import DEFAULT_METRICS, fingerprints

METHODS = {"splat-metadata": 24.0, "splat-none": 17.0, "copy-nearest": 14.0}
SESSIONS = list(product(VALUES["season"], ("day", "dusk", "night"), ("clear", "cloudy")))


def generator(*names):
    return np.random.default_rng(crc32(repr(names).encode()))


def picture(size, *names):
    """Blotches with grain, which compress about as a photograph does."""
    rng = generator(*names)
    blotches = Image.fromarray(rng.integers(20, 230, (18, 24, 3), np.uint8)).resize(size)
    return np.array(blotches) + rng.integers(0, 12, (*size[::-1], 1), np.uint8)


@dataclass(frozen=True, eq=False)
class InventedSplit:
    table: pd.DataFrame
    size: tuple
    tests: list
    scene_root: Path = Path("invented-scene")

    def truth(self):
        def photograph(query):
            return SimpleNamespace(pixels=lambda: picture(self.size, query), mask=lambda: None)

        return {view.query: photograph(view.query) for view in self.tests}


@dataclass(frozen=True, eq=False)
class InventedFold(Fold):
    table: pd.DataFrame
    levels: dict
    size: tuple

    @cached_property
    def frozen(self):
        tests = [SimpleNamespace(query=query) for query in self.table["query"] if query]
        return InventedSplit(self.table, self.size, tests)

    @cached_property
    def scores(self):
        views = self.table[self.table["query"] != ""]
        hardness = generator(self.record.key).normal(0, 1, len(views))
        hardness += 3 * (views["role"] == "heldout") + views["nearest_distance"]
        scores = {}
        for job in self.record.jobs:
            if job.status == "scored":
                level = self.levels[job.baseline]
                noise = generator(self.record.key, level, job.seed).normal(0, 0.5, len(views))
                metrics = {
                    query: {"psnr": psnr, "ssim": psnr / 32, "lpips_vgg": 1 - psnr / 30}
                    for query, psnr in zip(views["query"], level - hardness + noise, strict=True)
                }
                scores[job.key] = Scores(renders=dict.fromkeys(metrics, ""), metrics=metrics)
        return scores

    def render(self, job, query):
        return picture(self.size, query) // 4 * 3 + picture(self.size, job.key) // 4


def split_table(scene, held_out, frames, weathers):
    rng, rows = generator(scene), []
    for number, (season, time_of_day, weather) in enumerate(SESSIONS):
        for frame in range(frames):
            role = "control" if frame % 8 == 4 else "train"
            role = "heldout" if f"{season}-{time_of_day}" == held_out else role
            angle, height = 6.28 * frame / frames + number, (2, 60, 100)[3 * frame // frames]
            rows.append(
                {
                    "image": f"s{number:02}/{frame}.jpg",
                    "role": role,
                    "query": "" if role == "train" else f"q{number}x{frame}",
                    "reason": "",
                    "novelty": {"heldout": "new-combination", "control": "seen"}.get(role, ""),
                    "session": f"s{number:02}",
                    "season": season,
                    "weather": weathers.get(weather, weather),
                    "time_of_day": time_of_day,
                    "elevation": VALUES["elevation"][3 * frame // frames],
                    "height": height,
                    "nearest_distance": rng.uniform(0, 2),
                    "nearest_days": rng.uniform(0, 30) * (role == "heldout"),
                    "x": (30 + height + number) * np.cos(angle),
                    "y": (30 + height + number) * np.sin(angle),
                    "z": height,
                }
            )
    return pd.DataFrame(rows)


def invented_fold(
    scene="campus",
    held_out="winter-night",
    *,
    protocol=None,
    methods=METHODS,
    seeds=(0,),
    failed=(),
    frames=16,
    size=(48, 36),
    weathers=None,
    **record,
):
    jobs = [
        Job(
            baseline=name,
            seed=seed,
            folder="unused",
            status="failed" if name in failed else "scored",
            error="Out of memory." if name in failed else "",
            isolation="sandboxed",
            device="cpu",
            train_seconds=2 * level,
            peak_memory_bytes=int(level * 4e7),
        )
        for (name, level), seed in product(methods.items(), seeds)
    ]
    defaults = {
        "synthetic": True,
        "scene_labels": {},
        "fields": ["timestamp", "latitude", "longitude", *MAIN_AXES],
        "axes": list(MAIN_AXES),
        "faults": [],
        "fingerprints": {},
        "metrics": fingerprints(DEFAULT_METRICS),
    }
    content = FoldRecord(
        scene=scene, protocol=protocol or held_out, fold=held_out, jobs=jobs, **defaults | record
    )
    table = split_table(scene, held_out, frames, weathers or {})
    return InventedFold(Path(scene), content, table, methods, size)


def invented_results(*folds, **skipped):
    return Results(Path("invented"), list(folds), skipped)
