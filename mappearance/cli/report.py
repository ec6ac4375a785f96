"""`mappear report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Folders from eval, score or sweep.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the report.")],
) -> None:
    """Merge runs into one HTML page, with tables (CSV, Markdown, LaTeX) and plots (PDF)."""
    from mappearance.progress import note
    from mappearance.report.terminal import print_results
    from mappearance.report.write import write_report

    print_results(write_report(runs, out))
    note(f"Wrote {out / 'report.html'}, with tables/ and plots/ beside it.")
