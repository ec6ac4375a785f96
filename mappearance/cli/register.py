"""The `register` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mappearance.cli.columns import print_columns

Features = Annotated[str, Option(help="A feature type of pycolmap's, such as aliked_n16rot.")]
Matcher = Annotated[
    str | None,
    Option(help="A matcher of pycolmap's, such as sift_lightglue.", show_default="brute force"),
]
RetrievalModel = Annotated[
    str, Option(help="The DINOv2 model that finds similar views: a name or a folder.")
]
Threads = Annotated[int | None, Option(help="CPU threads.", show_default="all")]
DINO = "facebook/dinov2-small"


def register(
    scene: Annotated[Path, Argument(help="A folder with images/, as `mappear ingest` makes.")],
    pairs: Annotated[str, Option(help="What to match: sequences or exhaustive.")] = "sequences",
    neighbours: Annotated[int, Option(help="Frames nearest in time to match with.")] = 10,
    ties: Annotated[int, Option(help="Frames of other sequences to match with.")] = 4,
    features: Features = "sift",
    matcher: Matcher = None,
    max_features: Annotated[int, Option(help="The most SIFT features in an image.")] = 8192,
    max_side: Annotated[int, Option(help="Find features at no more than this size.")] = 1600,
    hloc: Annotated[
        tuple[Path, Path] | None,
        Option(metavar="FEATURES.h5 MATCHES.h5", help="Import keypoints and matches from hloc."),
    ] = None,
    retrieval_model: RetrievalModel = DINO,
    mapper: Annotated[
        str, Option(help="auto, which GPS guides where it can; or COLMAP's global or incremental.")
    ] = "auto",
    threads: Threads = None,
    replace: Annotated[
        bool, Option("--replace", help="Move poses from elsewhere to capture/replaced/.")
    ] = False,
) -> None:
    """Solve the poses of a scene's images, and report how far to trust them."""
    settings = locals().copy()
    from mappearance.capture.register import register
    from mappearance.progress import note, warn

    done = register(**settings)
    rows = [("axis", "value", "registered", "median GPS error")]
    for row in done.summary.itertuples():
        error = f"{row.gps_error:.1f} m" if row.gps_error >= 0 else "-"
        rows.append((row.axis, row.value, f"{row.registered} of {row.images}", error))
    print_columns(rows)
    for message in done.warnings:
        warn(message)
    frame = "in metres, x east, y north, z up" if done.in_metres else "with no scale or heading"
    note(f"Wrote {scene / 'sparse' / '0'} ({frame}) and {scene / 'capture' / 'registration.csv'}.")
