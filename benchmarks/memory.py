"""Peak training memory at 200 and at 2,000 images of 960 × 540.

python -m benchmarks.memory
"""

import tempfile
from pathlib import Path

import typer

import mappearance
from benchmarks.measuring import mappear, rescaled_bundle


def main(steps: int = 100) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, peaks = Path(folder), []
        mappearance.split("winter-night", out=scratch / "split")
        for views in (200, 2000):
            bundle = rescaled_bundle(
                scratch / "split/bundle", scratch / f"{views}", (960, 540), views
            )
            options = "--baseline", "splat-metadata", "--steps", steps, "--device", "cpu"
            peaks.append(
                mappear("train", bundle, *options, "--out", scratch / f"run{views}").megabytes
            )
            print(f"{views} images: {peaks[-1]:.0f} MB")
        print(f"{peaks[1] / peaks[0]:.2f} times the memory")


if __name__ == "__main__":
    typer.run(main)
