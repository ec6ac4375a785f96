"""Generate a campus and write it as an ordinary scene."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from PIL import Image

from mappearance import files, progress
from mappearance.errors import UserError
from mappearance.synth.capture import photograph
from mappearance.synth.routes import MIN_FRAMES
from mappearance.synth.schedule import SESSIONS, schedule
from mappearance.synth.sfm import write_model
from mappearance.synth.site import plan_site

JPEG_QUALITY = 84  # what lets the default campus fit in the package
MIN_SIDE = 16
SAMPLE_COUNTS = (16, 36, 64, 256, 1024)  # those that the sampler can stratify


def synthesize(
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    width: int = 256,
    height: int = 192,
    frames: int = 24,
    samples: int = 36,
    sessions: Sequence[str] | None = None,
) -> Path:
    """Path-trace a campus into the new or empty folder `out`, and return that folder.

    `seed` chooses the site, the place and the dates. `frames` is the number of images in each
    session, and `samples` the paths to a pixel (64 or more after sunset). `sessions` picks some of
    `SESSIONS`, such as `["summer-morning", "winter-night"]`; each comes out as in the whole year.
    """
    out, size = Path(out).resolve(), (width, height)
    _check_numbers(seed, size, frames, samples)
    _check_sessions(sessions)
    _check_folder(out)
    site = plan_site(seed)
    chosen = [session for session in schedule(site) if session.name in (sessions or SESSIONS)]
    shots = []
    with files.atomic(out) as scene:
        pictures = photograph(site, chosen, size, frames, samples)
        for shot, picture in progress.track(pictures, "Rendering", len(chosen) * frames):
            path = scene / "images" / shot.name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(path, quality=JPEG_QUALITY, optimize=True)
            shots.append(shot)
        table = pd.DataFrame([{"image": shot.name, **shot.metadata} for shot in shots])
        table.to_csv(scene / "metadata.csv", index=False, lineterminator="\n")
        files.write_json(scene / "scene.json", {"format": 1, "synthetic": True, "seed": seed})
        progress.note("Triangulating points")
        if not write_model(scene / "images", shots, size, scene / "sparse" / "0"):
            progress.warn("No point could be triangulated. Ask for more or larger frames.")
    return out


def _check_numbers(seed: int, size: tuple[int, int], frames: int, samples: int) -> None:
    floors = (
        ("seed", seed, 0),
        ("width", size[0], MIN_SIDE),
        ("height", size[1], MIN_SIDE),
        ("frames", frames, MIN_FRAMES),
    )
    for option, value, floor in floors:
        if value < floor:
            raise UserError(f"--{option} {value} is too small. Give {floor} or more.")
    if samples not in SAMPLE_COUNTS:
        counts = ", ".join(map(str, SAMPLE_COUNTS))
        raise UserError(f"--samples {samples} cannot be spread evenly. Give one of {counts}.")


def _check_sessions(sessions: Sequence[str] | None) -> None:
    choices = f"Choose from {', '.join(SESSIONS)}."
    if sessions is not None and (isinstance(sessions, str) or not sessions):
        raise UserError(f"`sessions` must be a list of one name or more. {choices}")
    for name in sessions or ():
        if name not in SESSIONS:
            raise UserError(f"The campus has no session called {name!r}. {choices}")


def _check_folder(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} exists and is not an empty folder. Give --out a new folder.")
    if out == Path.cwd():
        raise UserError(f"{out} is the working folder. Give --out a new folder inside it.")
    parent = next(folder for folder in out.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise UserError(f"Cannot make a folder in {parent}. Give --out a place you can write to.")
