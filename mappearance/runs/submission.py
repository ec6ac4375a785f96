"""Renders made elsewhere: a folder of images, a 3DGS PLY, or what `mappear train` wrote."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from mappearance.camera import Camera
from mappearance.errors import UserError
from mappearance.faults import Faults, some
from mappearance.files import file_digest
from mappearance.methods.definitions import MethodFile
from mappearance.methods.registry import MethodSpec
from mappearance.progress import warn
from mappearance.protocol.freeze import FrozenSplit
from mappearance.runs.child import PLY_METHOD
from mappearance.runs.launch import run_method
from mappearance.runs.method_result import METHOD_JSON, MethodResult, read_result
from mappearance.runs.renders import render_path
from mappearance.scene.images import decode, list_files, opened, stored_size

MAX_FILES_NAMED = 200


@dataclass(frozen=True)
class Submission:
    name: str
    variant: str
    seed: int | None
    folder: Path
    """It holds renders/, or the images themselves."""
    result: MethodResult | None = None
    """What `mappear train` recorded, if the split and the renders bear it out."""


def find_submissions(path: Path, frozen: FrozenSplit) -> list[Submission]:
    if not path.is_dir():
        raise UserError(f"{path} is not a folder. Give a folder of renders, or a .ply file.")
    folder = path.parent if path.name == "renders" else path
    records = [*folder.glob(METHOD_JSON)] or sorted(folder.glob(f"*/seed*/{METHOD_JSON}"))
    return [_trained(record.parent, frozen) for record in records] or [
        Submission(folder.name, "", None, folder)
    ]


def _trained(folder: Path, frozen: FrozenSplit) -> Submission:
    result = read_result(folder)
    if result.renders is None:
        raise UserError(f"The training in {folder} has not finished. Run `mappear train` again.")
    doubt = ""
    if result.bundle != frozen.fingerprints["bundle"]:
        doubt = f"it was trained on another bundle than that of {frozen.folder}"
    elif not result.has_renders_in(folder):
        doubt = "its renders have changed since they were made"
    if doubt:
        warn(f"{folder} counts as `declared`, because {doubt}.")
    return Submission(result.name, result.variant, result.seed, folder, None if doubt else result)


def render_ply(
    path: Path, frozen: FrozenSplit, background: Sequence[float], device: str, out: Path
) -> Submission:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Give a folder of renders, or a .ply file.")
    definition = MethodFile(method=PLY_METHOD, read=(str(path),))
    spec = MethodSpec(path.name, definition, {"path": str(path), "background": list(background)})
    run_method(spec, frozen.bundle_path, out, seed=0, device=device, forbidden=[])
    return Submission(path.stem, "", None, out)


def collect(submission: Submission, cameras: Mapping[str, Camera], out: Path) -> dict[str, str]:
    """Fill out/renders with a PNG for each query, and return their hashes. All faults are named."""
    source = submission.folder / "renders"
    source = source if source.is_dir() else submission.folder
    files, faults = _by_query(source, cameras)
    (out / "renders").mkdir(parents=True)
    problems = Faults()
    for query, path in files.items():
        with problems.collecting():
            _check(path, source, cameras[query])
            if submission.result:  # byte for byte, so that the recorded hashes still hold
                shutil.copyfile(path, render_path(out, query))
            else:
                _convert(path, render_path(out, query))
    if problems.errors:
        faults.append(some(problems.errors, MAX_FILES_NAMED, "\n"))
    if faults:
        raise UserError(
            f"{source} does not hold the right renders.\n" + "\n".join(faults) + "\nGive one "
            "image QUERY.png for each query in bundle/bundle.json, at the size of its camera."
        )
    return {query: file_digest(render_path(out, query)) for query in sorted(files)}


def _by_query(source: Path, cameras: Mapping[str, Camera]) -> tuple[dict[str, Path], list[str]]:
    files: dict[str, Path] = {}
    extra = []
    # A PNG first, so that a preview of it in another format is the one named as extra.
    for name, path in sorted(list_files(source).items(), key=lambda item: item[1].suffix != ".png"):
        query = name.rpartition(".")[0]
        if query in cameras and query not in files:
            files[query] = path
        else:
            extra.append(name)
    kinds = {"Missing": [f"{query}.png" for query in cameras if query not in files], "Extra": extra}
    return files, [
        f"{kind} ({len(names)}): {some(map(ascii, names), MAX_FILES_NAMED)}."
        for kind, names in kinds.items()
        if names
    ]


def _check(path: Path, source: Path, camera: Camera) -> None:
    if not path.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{path.name} is a link, which could lead to a photograph. Copy the file.")
    with opened(path) as image:
        width, height = stored_size(image)
    if (width, height) != (camera.width, camera.height):
        raise UserError(
            f"Wrong size: {path.name} is {width}×{height}, not {camera.width}×{camera.height}."
        )


def _convert(path: Path, target: Path) -> None:
    pixels, opaque = decode(path)
    if opaque is not None and not opaque.all():
        raise UserError(f"{path.name} has transparent pixels. Draw it over its background.")
    Image.fromarray(pixels).save(target)
