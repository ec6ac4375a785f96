"""Whether a command may write to a folder, and the lock that keeps a second command out."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from mappearance.errors import UserError
from mappearance.faults import some
from mappearance.files import exclusive, read_json, refuse_in_scene
from mappearance.runs.record import RUN_JSON

LOCK = ".run.lock"
DEEPEST_FOLD = 3  # SCENE/PROTOCOL/FOLD


def check_out(out: Path, scenes: Iterable[Path], places: Iterable[str]) -> None:
    """`out` must be new, empty, a run, or what `mappear split` wrote for one of `places`."""
    refuse_in_scene(out, scenes)
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give a folder as --out.")
    markers = [RUN_JSON, "split.json", *(f"{place}/split.json" for place in places)]
    is_ours = any((out / marker).is_file() for marker in markers)
    if not is_ours and (found := sorted(path.name for path in out.glob("[!.]*"))):
        raise UserError(
            f"{out} already holds other files ({some(found, 3)}). "
            "Give a new or empty folder as --out."
        )


def top_of(folder: Path) -> Path:
    """The run of several folds to which `folder` belongs, or else the folder itself."""
    folder = folder.resolve()
    for above in folder.parents[:DEEPEST_FOLD]:
        if (above / LOCK).exists() and (above / RUN_JSON).is_file():
            places = read_json(above / RUN_JSON).get("folds", [])
            if folder.relative_to(above).as_posix() in places:
                return above
    return folder


def locked(
    folder: Path, file: str = LOCK, rival: str = "mappear command"
) -> AbstractContextManager[None]:
    refusal = f"Another {rival} is working in {folder}. Wait for it to end, or give another --out."
    return exclusive(folder / file, refusal)
