"""The commands that print findings, and exit with 1 if one has failed."""

from typing import TYPE_CHECKING, Annotated

import typer

from mappearance.cli.columns import print_columns
from mappearance.cli.training_options import BASELINE_HELP, Device, Overrides, Preset, Steps

if TYPE_CHECKING:
    from mappearance.runs.check import Finding


def _conclude(findings: "list[Finding]") -> None:
    print_columns([(finding.status, finding.subject, finding.detail) for finding in findings])
    if any(finding.status == "FAILED" for finding in findings):
        raise typer.Exit(1)


def doctor() -> None:
    """Check the libraries, the sandbox, the GPU and the optional parts."""
    from mappearance.runs.doctor import doctor

    _conclude(doctor())


def check(
    method: Annotated[str, typer.Argument(help=BASELINE_HELP)],
    preset: Preset = "quick",
    steps: Steps = None,
    device: Device = "auto",
    overrides: Overrides = None,
) -> None:
    """Check in seconds that your own method fits mappear's interface."""
    from mappearance.runs.check import check

    _conclude(check(method, preset=preset, steps=steps, overrides=overrides or (), device=device))
