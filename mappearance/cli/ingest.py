"""The `ingest` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mappearance.cli.scene_options import Timezone
from mappearance.errors import UserError


def ingest(
    sources: Annotated[list[Path], Argument(help="Videos, photographs, or folders of them.")],
    out: Annotated[Path, Option(help="The scene to make, or to add to.")],
    label: Annotated[
        list[str] | None,
        Option(help="A value for every new image, such as weather=cloudy. Repeatable."),
    ] = None,
    overlap: Annotated[
        float, Option(help="Share of its view that a chosen frame has in common with the next.")
    ] = 0.93,
    keep_all: Annotated[
        bool, Option("--keep-all", help="Set no blurred or over-exposed image aside.")
    ] = False,
    blur_people: Annotated[
        bool, Option("--blur-people", help="Blur people and vehicles, and write masks.")
    ] = False,
    detector: Annotated[
        str, Option(help="The DETR model that finds them: a name or a folder.")
    ] = "facebook/detr-resnet-50",
    timezone: Timezone = None,
) -> None:
    """Turn videos and photographs into a scene's images/ and metadata.csv."""
    from mappearance.capture.ingest import ingest
    from mappearance.progress import note

    done = ingest(
        sources,
        out,
        labels=dict(text.partition("=")[::2] for text in label or ()),
        overlap=overlap,
        keep_all=keep_all,
        blur_people=blur_people,
        detector=detector,
        timezone=timezone,
    )
    note(f"Added {len(done.added)} images to {out}.")
    if len(done.set_aside):
        note(f"{len(done.set_aside)} were set aside: {out / 'set_aside.csv'} says why.")
    if done.failed:
        raise UserError(f"{len(done.failed)} of the sources failed, as above. The rest is kept.")
