"""Finds the places that a method needs, and those that it must not see."""

import json
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote, urlparse

from mappearance.files import PACKAGE

RESULT_MARKERS = frozenset({"run.json", "split.json", "bundle.json", "method.json"})
REPORT_FILES = frozenset({"report.html", "per_image.csv", "comparison.png"})
LIBRARY_FOLDERS = frozenset({"site-packages", "node_modules", "__pycache__"})
MAX_FOLDERS_SEARCHED = 5000
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "MAPPEAR_READABLE")


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _holds_results(folder: Path, entries: list[os.DirEntry[str]]) -> bool:
    """`run.json` is a common name, so the file must also look like ours."""
    names = {entry.name for entry in entries}
    for name in RESULT_MARKERS & names:
        if os.access(folder / name, os.R_OK) and (folder / name).is_file():
            with (folder / name).open("rb") as stream:
                if b'"format":' in stream.read(1 << 16):
                    return True
    return False


def results_within(roots: Iterable[Path]) -> list[Path]:
    """Runs, splits, bundles and reports, which hold test photographs, and git's objects."""
    found = []
    for root in roots:
        queue = deque([root])
        for _ in range(MAX_FOLDERS_SEARCHED):
            if not queue:
                break
            folder = queue.popleft()
            entries = _entries(folder)
            if folder.name == ".git" or _holds_results(folder, entries):
                found.append(folder)
            elif folder.name not in LIBRARY_FOLDERS:
                # `mappear report` may write among a user's own files, so only its own are closed.
                report = [Path(entry.path) for entry in entries if entry.name in REPORT_FILES]
                found += report if len(report) > 1 else []
                queue.extend(Path(e.path) for e in entries if e.is_dir(follow_symlinks=False))
    return found


def _editable_projects(site: Path) -> Iterator[Path]:
    for record in site.glob("*.dist-info/direct_url.json"):
        source = json.loads(record.read_bytes())
        if source.get("dir_info", {}).get("editable"):
            yield Path(unquote(urlparse(source["url"]).path))


def installed_code() -> tuple[list[Path], list[Path]]:
    """The folders that this interpreter loads code from, and those that it only has to list."""
    folders = [Path(entry) for entry in sys.path]
    folders += [project for site in folders for project in _editable_projects(site)]
    for variable in SEARCH_PATHS:
        folders += map(Path, os.environ.get(variable, "").split(os.pathsep))
    for listing in Path("/etc/ld.so.conf.d").glob("*.conf"):
        folders += map(Path, listing.read_text().splitlines())
    code = {folder.resolve() for folder in folders if folder.is_absolute()}
    checkout = PACKAGE.resolve().parent
    if not (checkout / "pyproject.toml").is_file():
        return sorted(code), []
    # A checkout may hold runs, scenes and pictures of the campus beside the package.
    return sorted(code - {checkout}), [checkout] if checkout in code else []


def _contents(place: Path) -> Iterator[os.DirEntry[str]]:
    """Breadth first, through links to folders, and leaving out hidden folders and results."""
    queue, seen = deque([place]), {place}
    while queue:
        folder = queue.popleft()
        entries = _entries(folder)
        yield from entries
        if _holds_results(folder, entries):  # a method may have left links of its own there
            continue
        for entry in entries:
            if not entry.name.startswith(".") and os.path.isdir(entry.path):  # noqa: PTH112
                inner = Path(entry.path).resolve()
                is_environment = os.access(inner / "pyvenv.cfg", os.F_OK)
                if inner not in seen and inner not in place.parents and not is_environment:
                    seen.add(inner)
                    queue.append(inner)


def with_link_targets(places: Iterable[Path]) -> list[Path]:
    """The places themselves, and wherever the symbolic links inside them lead."""
    roots = {place.resolve() for place in places}
    links = [entry.path for root in roots for entry in _contents(root) if entry.is_symlink()]
    above = {parent for root in roots for parent in root.parents}
    return sorted(roots | {Path(os.path.realpath(link)) for link in links} - above)


def sample_files(place: Path, count: int = 4) -> list[Path]:
    if place.is_file():
        return [place]
    files = (Path(entry.path) for entry in _contents(place) if entry.is_file(follow_symlinks=False))
    return list(islice(files, count))
