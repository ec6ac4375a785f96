"""`mappear score`."""

from pathlib import Path
from typing import Annotated

import typer

from mappearance.cli.evaluate import Metrics
from mappearance.cli.training_options import Device


def score(
    renders: Annotated[
        Path,
        typer.Argument(help="A folder of QUERY.png files, a 3DGS PLY, or `mappear train`'s --out."),
    ],
    split: Annotated[Path, typer.Option(help="One fold's folder from `mappear split` or `eval`.")],
    out: Annotated[Path, typer.Option(help="A new run folder, or a run to add the method to.")],
    name: Annotated[
        str | None, typer.Option(help="The method's name in tables.", show_default="the folder's")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The seed that it was trained with.", show_default="0")
    ] = None,
    metrics: Metrics = None,
    pretraining: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="Data that it was pretrained on. May be repeated."),
    ] = None,
    background: Annotated[
        str, typer.Option(metavar="R,G,B", help="The colour behind a PLY, from 0 to 1.")
    ] = "0,0,0",
    device: Device = "auto",
) -> None:
    """Score renders or a 3DGS PLY that were made elsewhere, against a frozen split."""
    from mappearance.runs.publish import show
    from mappearance.runs.score import score

    results = score(
        renders,
        split=split,
        out=out,
        name=name,
        seed=seed,
        metrics=metrics,
        pretraining=pretraining or (),
        background=background,
        device=device,
    )
    show(results)
