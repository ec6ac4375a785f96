"""Our splats beside OpenSplat's on a CPU, on the same bundle, in one run.

    python -m benchmarks.opensplat PROGRAM SCENE... [--libraries FOLDER]

OpenSplat (1.2) trains for 1,000 steps, and its PLY is scored like any submission. Times are those
of the whole training: ours includes starting Python and torch, but not compiling the kernels.
"""

import tempfile
from pathlib import Path

import typer
import yaml

import mappearance
from benchmarks.measuring import mappear
from benchmarks.steps import milliseconds, stepper
from mappearance import allocator
from mappearance.methods.splat.ply import read_ply
from mappearance.runs.method_result import read_result

OUR_STEPS = 100, 150, 200, 300, 400, 600, 1000, 2000


def compare(program: Path, scene: Path, libraries: list[Path], steps: int, scratch: Path) -> None:
    split = scratch / "split"
    mappearance.split("dl3dv", data=scene, out=split)

    def trained(name: str, *options: object) -> tuple[float, float, Path]:
        cost = mappear(
            "train", split / "bundle", "--device", "cpu", *options, "--out", scratch / name
        )
        job = next((scratch / name).rglob("renders")).parent
        scores = mappearance.score(job, split=split, metrics="psnr", out=scratch / f"{name}-scored")
        return cost.seconds, scores.per_image.psnr.mean(), job

    command = [
        str(program.resolve()),
        "{colmap}",
        "--cpu",
        "-n",
        str(steps),
        "-o",
        "{workspace}/splat.ply",
    ]
    method = {
        "command": command,
        "ply": "splat.ply",
        "read": [str(path.resolve()) for path in libraries],
        # The allocator's settings are worth much to both sides, so the peer gets ours.
        "env": {
            "MALLOC_MMAP_THRESHOLD_": str(allocator.MMAP_THRESHOLD),
            "MALLOC_TRIM_THRESHOLD_": str(allocator.TRIM_THRESHOLD),
        },
    }
    (scratch / "opensplat.yaml").write_text(yaml.safe_dump(method))
    _, peer_psnr, job = trained("peer", "--baseline", scratch / "opensplat.yaml")
    peer_seconds = read_result(job).train_seconds
    count = read_ply(next(job.rglob("splat.ply"))).means.shape[1]
    print(f"{scene.name}: OpenSplat {peer_psnr:.2f} dB in {peer_seconds:.0f} s, {count} splats")

    ours = stepper("splat-none", split / "bundle", f"max_splats={count + 15}", "sh_degree=1")
    our_step, peer_step = milliseconds({"ours": ours})["ours"], 1000 * peer_seconds / steps
    print(
        f"  a step: {peer_step:.0f} ms against our {our_step:.1f} ms, {peer_step / our_step:.1f}x"
    )
    for our_steps in OUR_STEPS:
        seconds, psnr, _ = trained(
            f"ours{our_steps}", "--baseline", "splat-none", "--steps", our_steps
        )
        print(
            f"  {our_steps} steps: {psnr:.2f} dB in {seconds:.1f} s, {peer_seconds / seconds:.1f}x"
        )
        if psnr >= peer_psnr:
            return
    print("  OpenSplat's PSNR was not reached.")


def main(
    program: Path, scenes: list[Path], libraries: list[Path] | None = None, steps: int = 1000
) -> None:
    for scene in scenes:
        with tempfile.TemporaryDirectory() as scratch:
            compare(program, scene, libraries or [], steps, Path(scratch))


if __name__ == "__main__":
    typer.run(main)
