"""`mappear sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from mappearance.cli.training_options import Device


def sweep(
    config: Annotated[
        str, typer.Argument(help="A YAML file, or appearance-ablation, cross-time or dl3dv-140.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for all the runs.")],
    data: Annotated[
        list[Path] | None,
        typer.Option(help="A scene or a folder of scenes, not the file's. May be repeated."),
    ] = None,
    device: Device = "auto",
    threads: Annotated[
        int | None, typer.Option(help="Cores for each job.", show_default="an even share")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the jobs.")] = False,
) -> None:
    """Run scenes × hold-outs × baselines × settings × seeds. Exits with 1 if a job failed."""
    from mappearance.runs.publish import show
    from mappearance.runs.results import Results
    from mappearance.runs.sweep import sweep

    found = sweep(
        config, out=out, data=data or (), device=device, threads=threads, ray=ray, dry_run=dry_run
    )
    if isinstance(found, Results):
        show(found)
        raise typer.Exit(any(job.status == "failed" for _, job in found.unfinished))
    print(found.to_string(index=False))
    print(f"{len(found)} jobs, {(found['status'] != 'scored').sum()} to run")
