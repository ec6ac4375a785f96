"""The `synth` command."""

from pathlib import Path
from typing import Annotated

from typer import Option


def synth(
    out: Annotated[Path, Option(help="A new or empty folder for the scene.")],
    seed: Annotated[int, Option(help="Chooses the site, the place and the dates.")] = 0,
    width: Annotated[int, Option(help="Image width in pixels.")] = 256,
    height: Annotated[int, Option(help="Image height in pixels.")] = 192,
    frames: Annotated[int, Option(help="Images in each session.")] = 24,
    samples: Annotated[int, Option(help="Paths to a pixel: 16, 36, 64, 256 or 1024.")] = 36,
    session: Annotated[
        list[str] | None, Option(help="Only this session, such as winter-night. Repeatable.")
    ] = None,
) -> None:
    """Path-trace a synthetic campus through a year and write it as a scene."""
    from mappearance.progress import note
    from mappearance.synth.generate import synthesize

    scene = synthesize(
        out,
        seed=seed,
        width=width,
        height=height,
        frames=frames,
        samples=samples,
        sessions=session or None,
    )
    note(f"Wrote {scene}")
