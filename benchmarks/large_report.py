"""Writes a report of 12,000 invented rows, and times it opening in headless Chromium.

    python -m benchmarks.large_report

Two shapes are measured: many scenes, as in DL3DV-140, and many folds, methods and seeds.
"""

import math
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import typer
from playwright.sync_api import sync_playwright

from mappearance.report.page import write_page
from mappearance.runs.results import Results
from tests.report.invented import METHODS, SESSIONS, invented_fold, invented_results

MAX_MEGABYTES, MAX_SECONDS = 25, 2


def shapes() -> Iterator[tuple[str, Results]]:
    scenes = [
        invented_fold(
            f"scene{number:03}",
            frames=7,
            size=(960, 540),
            scene_labels={"setting": ("indoor", "outdoor")[number % 2]},
        )
        for number in range(112)
    ]
    yield "scenes", invented_results(*scenes)
    methods = METHODS | {"splat-mean": 17.5, "splat-nearest": 20.0, "splat-relight": 25.0}
    options = {"methods": methods, "seeds": (0, 1), "frames": 24, "size": (256, 192)}
    cells = dict.fromkeys(f"{season}-{time_of_day}" for season, time_of_day, _ in SESSIONS[:18])
    folds = [invented_fold("campus", cell, protocol="combinations", **options) for cell in cells]
    yield "folds", invented_results(*folds)


def seconds_to_open(page: Path) -> float:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.resolve().as_uri())
        tab.evaluate("document.getElementById('render').decode()")
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start


def main(out: Path | None = None) -> None:
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for name, results in shapes():
            page, rows = (out or Path(scratch)) / f"{name}.html", len(results.per_image)
            start = time.perf_counter()
            estimates = len(results.summary) + len(results.comparisons)
            summarised = time.perf_counter()
            write_page(results, page, max_pixels=math.inf)
            written = time.perf_counter()
            megabytes, seconds = page.stat().st_size / 1e6, seconds_to_open(page)
            print(
                f"{name}: {rows:,} rows; {estimates:,} intervals in {summarised - start:.1f} s; "
                f"written in {written - summarised:.1f} s; {megabytes:.1f} MB; "
                f"opens in {seconds:.2f} s"
            )
            missed |= megabytes > MAX_MEGABYTES or seconds > MAX_SECONDS
    if missed:
        raise SystemExit(f"A page is over {MAX_MEGABYTES} MB or took over {MAX_SECONDS} s to open.")


if __name__ == "__main__":
    typer.run(main)
