"""The commands that print findings, and exit with 1 if one has failed."""

from typing import TYPE_CHECKING, Annotated

import typer

from mappearance.cli.columns import print_columns
from mappearance.cli.scene_options import Data, Downscale, Holdout, Layout, NameTime, Timezone
from mappearance.cli.training_options import (
    BASELINE_HELP,
    Baselines,
    Device,
    Overrides,
    Preset,
    Steps,
)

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


def audit(
    holdout: Holdout,
    data: Data = None,
    baseline: Baselines = None,
    fold: Annotated[str | None, typer.Option(help="Audit this fold, not the first.")] = None,
    preset: Preset = "quick",
    seed: Annotated[int, typer.Option(help="The seed of every run.")] = 0,
    steps: Steps = None,
    downscale: Downscale = None,
    device: Device = "auto",
    overrides: Overrides = None,
    layout: Layout = None,
    name_time: NameTime = None,
    timezone: Timezone = None,
) -> None:
    """Test that a method's renders depend on no test photograph and on no order of queries."""
    from mappearance.methods.registry import DEFAULT_BASELINES
    from mappearance.runs.audit import audit

    findings = audit(
        holdout,
        baseline=baseline or DEFAULT_BASELINES,
        data=data,
        fold=fold,
        preset=preset,
        seed=seed,
        steps=steps,
        downscale=downscale,
        overrides=overrides or (),
        device=device,
        layout=layout,
        name_time=name_time,
        timezone=timezone,
    )
    _conclude(findings)
