"""The `align` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mappearance.cli.columns import print_columns
from mappearance.cli.register import DINO, Features, Matcher, RetrievalModel, Threads


def align(
    scenes: Annotated[list[Path], Argument(help="Registered scenes, one for each building.")],
    anchor: Annotated[
        str,
        Option(help="A scene or COLMAP model; or the images to build one from, as summer-low."),
    ],
    out: Annotated[Path, Option(help="A new folder for the merged scene.")] = Path("merged"),
    features: Features = "sift",
    matcher: Matcher = None,
    retrieval_model: RetrievalModel = DINO,
    threads: Threads = None,
) -> None:
    """Merge buildings that were registered apart into one scene."""
    settings = locals().copy()
    from mappearance.capture.align import align
    from mappearance.progress import note

    done = align(**settings)
    unit = " m" if done.in_metres else ""
    rows = [("building", "anchors used", "scale", "RMS residual", "largest", "median angle")]
    for row in done.buildings.itertuples():
        residuals = f"{row.rms:.3f}{unit}", f"{row.max:.3f}{unit}", f"{row.degrees:.2f}°"
        rows.append(
            (row.building, f"{row.inliers} of {row.anchors}", f"{row.scale:.4g}", *residuals)
        )
    print_columns(rows)
    note(f"Wrote {done.folder}, with each anchor's residual in capture/alignment.csv.")
