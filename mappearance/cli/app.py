"""The `mappear` command. Each command imports its library call only when it runs."""

import sys

import typer

from mappearance.cli.align import align
from mappearance.cli.catalogue import catalogue
from mappearance.cli.checks import audit, check, doctor
from mappearance.cli.evaluate import evaluate
from mappearance.cli.export import export
from mappearance.cli.ingest import ingest
from mappearance.cli.inspect import inspect
from mappearance.cli.register import register
from mappearance.cli.render import render
from mappearance.cli.report import report
from mappearance.cli.score import score
from mappearance.cli.split import split
from mappearance.cli.sweep import sweep
from mappearance.cli.synth import synth
from mappearance.cli.train import train
from mappearance.cli.view import view
from mappearance.errors import UserError

app = typer.Typer(
    help="Benchmark 3D reconstruction across seasons, weathers, times of day and elevations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("eval")(evaluate)
app.command()(split)
app.command()(inspect)
app.command()(train)
app.command()(score)
app.command()(sweep)
app.command()(report)
app.command()(view)
app.command()(render)
app.command()(export)
app.command()(audit)
app.command()(check)
app.command()(ingest)
app.command()(register)
app.command()(align)
app.command()(synth)
app.command("list")(catalogue)
app.command()(doctor)


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
