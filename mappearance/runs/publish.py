"""A run's tables and page. All are derived, so a user may edit or delete them without loss."""

from pathlib import Path

from mappearance.report.page import write_page
from mappearance.report.terminal import print_results
from mappearance.runs.results import TABLES, Results, read_results
from mappearance.tables import write_csv

PAGE = "report.html"


def publish(folder: Path, results: Results | None = None) -> None:
    """Any change to a run.json first removes the page, so a page that exists is up to date."""
    paths = {name: folder / f"{name}.csv" for name in TABLES}
    if all(path.exists() for path in (folder / PAGE, *paths.values())):
        return
    results = results or read_results(folder)
    for name, path in paths.items():
        write_csv(getattr(results, name), path)
    write_page(results, folder / PAGE)


def show(results: Results) -> None:
    print_results(results)
    print(f"\nReport: {results.folder / PAGE}")
