"""The `mappear` command. Each command imports its library call only when it runs."""

import sys

import typer

from mappearance.errors import UserError

app = typer.Typer(
    help="Benchmark 3D reconstruction across seasons, weathers, times of day and elevations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
