"""What registration knows of each image before it has a pose."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mappearance import files
from mappearance.capture.manifest import read_manifest
from mappearance.conditions.exif import exif_of
from mappearance.conditions.labels import UNKNOWN
from mappearance.errors import UserError
from mappearance.geometry import east_north_up
from mappearance.progress import track, warn
from mappearance.scene.images import decode, opened, stored_size
from mappearance.scene.load import Survey

PAUSE_S = 120
"""A longer pause between photographs ends a sequence."""


@dataclass(frozen=True, eq=False)
class Shot:
    name: str
    path: Path
    size: tuple[int, int]
    digest: str
    """Of the image's file and its mask's."""
    mask_path: Path | None = None
    sequence: str | None = None
    """None for a loose photograph, which has no neighbours in time."""
    seconds: float = np.nan
    place: tuple[float, float] = (np.nan, np.nan)
    """Latitude and longitude, if this very image has a fix."""
    height: float = np.nan
    aerial: bool = False
    device: str | None = None
    focal_35mm: float | None = None

    def read(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The pixels as they are stored, and where they count, if that is not everywhere."""
        pixels, keep = decode(self.path)
        if self.mask_path:
            grey = np.asarray(Image.fromarray(decode(self.mask_path)[0][..., 0]).resize(self.size))
            keep = (grey > grey.max() // 2) & (True if keep is None else keep)
        return pixels, keep


def one_walk(a: Shot, b: Shot) -> bool:
    return a.sequence is not None and a.sequence == b.sequence and not (a.aerial and b.aerial)


def sequences_of(shots: Sequence[Shot]) -> dict[str, list[int]]:
    """Indices into `shots`, in order of time, or of name if a time is missing."""
    members = defaultdict(list)
    for index, shot in enumerate(shots):
        if shot.sequence is not None:
            members[shot.sequence].append(index)
    for indices in members.values():
        timed = all(np.isfinite(shots[i].seconds) for i in indices)
        indices.sort(key=lambda i: (shots[i].seconds if timed else 0, shots[i].name))
    return dict(members)


def clock_of(frames: Sequence[Shot]) -> np.ndarray:
    """The seconds of a sequence's frames, or their ranks where the times do not rise."""
    seconds = np.array([frame.seconds for frame in frames])
    return seconds if (np.diff(seconds) > 0).all() else np.arange(len(frames), dtype=float)


def positions_of(shots: Sequence[Shot]) -> np.ndarray:
    """Metres east and north of the shots' mean place, and above the ground; NaN where unknown."""
    positions = np.array([(*shot.place, shot.height) for shot in shots], dtype=float)
    if (located := np.isfinite(positions[:, 0])).any():
        latitude, longitude = positions[located, :2].T
        positions[located, :2] = east_north_up(latitude, longitude, np.zeros_like(latitude))[:, :2]
    return positions


def split_at_pauses(seconds: Mapping[str, float], devices: Mapping[str, object]) -> list[list[str]]:
    """Runs of photographs that one device took without a pause. A run has at least three."""
    runs: list[list[str]] = []
    for name in sorted(seconds, key=lambda name: (str(devices.get(name)), seconds[name], name)):
        last = runs[-1][-1] if runs else name
        same_device = devices.get(name) == devices.get(last)
        if runs and same_device and seconds[name] - seconds[last] <= PAUSE_S:
            runs[-1].append(name)
        else:
            runs.append([name])
    # Times that are all the same give no order.
    return [run for run in runs if len({seconds[name] for name in run}) >= 3]


def conditions_before_poses(survey: Survey) -> pd.DataFrame:
    """Without what was read off an earlier solution, which must not steer or label the next."""
    table, sources = survey.scene.conditions.copy(), survey.facts.sources
    solved = [name for name, source in sources["height"].items() if source == "poses"]
    table.loc[solved, "height"] = np.nan
    table.loc[[n for n in solved if sources["elevation"][n] == "derived"], "elevation"] = UNKNOWN
    return table


def shots_of(survey: Survey) -> list[Shot]:
    """Every readable image of a scene, by name."""
    facts, reading = survey.facts, survey.reading
    seconds = {name: moment.timestamp() for name, moment in facts["timestamp"].items()}
    sequences = _sequences(survey.scene.conditions, seconds)
    places = _own_places(survey, sequences)
    table = conditions_before_poses(survey)
    focals = read_manifest(survey.scene.root).focal_35mm
    shots = []
    for name, path in track(reading.files.items(), "Reading images"):
        try:
            with opened(path) as image:
                size, focal = stored_size(image), exif_of(image).focal_35mm
        except UserError as error:
            warn(str(error))
            continue
        mask = reading.masks.get(name)
        shot = Shot(
            name,
            path,
            size,
            digest=files.digest([files.file_digest(part) for part in (path, mask) if part]),
            mask_path=mask,
            sequence=sequences.get(name),
            seconds=seconds.get(name, np.nan),
            place=places.get(name, (np.nan, np.nan)),
            height=table.at[name, "height"],
            aerial=table.at[name, "elevation"] not in ("ground", UNKNOWN),
            device=facts["device"].get(name),
            focal_35mm=focal or focals.get(name),
        )
        shots.append(shot)
    return shots


def _sequences(conditions: pd.DataFrame, seconds: Mapping[str, float]) -> dict[str, str]:
    stated = conditions[conditions["sequence"] != UNKNOWN]
    # `walk` may name a walk of every session.
    reused = stated.groupby("sequence")["session"].transform("nunique") > 1
    named = stated["sequence"].mask(reused, stated["session"] + "/" + stated["sequence"]).to_dict()
    rest = {name: time for name, time in seconds.items() if name not in named}
    for run in split_at_pauses(rest, conditions["device"].to_dict()):
        named |= dict.fromkeys(run, f"from {run[0]}")
    return named


def _own_places(survey: Survey, sequences: Mapping[str, str]) -> dict[str, tuple[float, float]]:
    """One place for a whole clip, folder or site says nothing about where each camera stood."""
    facts = survey.facts
    groups: dict[str | None, dict[str, tuple[float, float]]] = defaultdict(dict)
    for name, latitude in facts["latitude"].items():
        if facts.sources["latitude"][name] != "site" and name in facts["longitude"]:
            groups[sequences.get(name)][name] = latitude, facts["longitude"][name]
    moving = (group for group in groups.values() if len(set(group.values())) > 1)
    return {name: place for group in moving for name, place in group.items()}
