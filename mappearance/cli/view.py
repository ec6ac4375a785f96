from typing import Annotated

import typer

from mappearance.cli import viewing_options as options
from mappearance.cli.training_options import Device


def view(
    run: options.Run,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Whoever can reach it sees the photographs.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", help="If it is taken, the next is used.")
    ] = 8080,
    baseline: options.Baseline = None,
    variant: options.Variant = None,
    seed: options.Seed = None,
    fold: options.Fold = None,
    device: Device = "auto",
) -> None:
    """Fly through a trained baseline in the browser, at any date, hour and weather."""
    from mappearance.report.viewer import view

    view(
        run,
        host=host,
        port=port,
        baseline=baseline,
        variant=variant,
        seed=seed,
        fold=fold,
        device=device,
    )
