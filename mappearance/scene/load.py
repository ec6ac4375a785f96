"""From a folder to a Scene: its layout, its photographs' headers, and each image's conditions."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from mappearance.conditions.cells import parse_zone
from mappearance.conditions.clock import name_reader
from mappearance.conditions.derive import derive_labels, fill_places, settle_times
from mappearance.conditions.exif import Exif, exif_of
from mappearance.conditions.facts import Facts
from mappearance.conditions.labels import UNKNOWN
from mappearance.conditions.sessions import derive_sessions
from mappearance.conditions.table import Stated, find_table, read_table
from mappearance.config import Config, validate
from mappearance.errors import UserError
from mappearance.faults import Faults, some
from mappearance.files import PACKAGE, check_format, read_json
from mappearance.limits import MIB, check_size
from mappearance.progress import track
from mappearance.scene.heights import add_heights
from mappearance.scene.images import opened
from mappearance.scene.layouts.choice import layouts_in, read_layout
from mappearance.scene.layouts.reading import Reading, image_folder
from mappearance.scene.model import Photo, Scene
from mappearance.scene.prepare import grid_of
from mappearance.scene.scene_labels import read_scene_labels

CAMPUS = PACKAGE / "campus"
FORMAT = 1
_WHAT_A_SCENE_IS = "A scene has images/, and a COLMAP model in sparse/ or a transforms.json."
_HOW_TO_POSE = "`mappear ingest` and `mappear register` solve the poses of photographs."


class ReadOptions(Config):
    layout: str | None = None
    """How to read a folder that has several layouts."""
    name_time: str | None = None
    """Where a time stands in the images' names, such as `%Y%m%d_%H%M%S`."""
    timezone: str | None = None
    """The zone of times that have no offset, such as `America/New_York`."""


class SceneFile(Config):
    """scene.json. Other keys are the writer's own notes."""

    model_config = Config.model_config | {"extra": "ignore"}

    format: int = FORMAT
    synthetic: bool = False
    metric: bool = False
    """The poses are in metres, with +z up."""
    labels: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """All that can be read of a scene, even one that cannot be used yet."""

    scene: Scene
    facts: Facts
    reading: Reading
    faults: Faults

    @property
    def errors(self) -> tuple[str, ...]:
        return self.faults.errors


AS_FOUND = ReadOptions()


def find_scenes(data: str | Path | None) -> list[Path]:
    """The scene itself, or each scene in a folder of scenes such as DL3DV's."""
    root = CAMPUS if data is None else Path(data).expanduser().resolve()
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Give --data the folder that holds images/.")
    if _is_scene(root):
        return [root]
    return [inner for inner in sorted(root.glob("[!.]*/")) if _is_scene(inner)] or [root]


def _is_scene(folder: Path) -> bool:
    return bool(image_folder(folder) or layouts_in(folder))


def load_scene(data: str | Path | None, options: ReadOptions = AS_FOUND) -> Scene:
    """A scene that is ready to split, or one error that lists everything in the way."""
    scenes = find_scenes(data)
    if len(scenes) > 1:
        raise UserError(f"{data} holds {len(scenes)} scenes. Give one, such as {scenes[0]}.")
    if options.layout is None and not layouts_in(scenes[0]):
        raise UserError(f"{scenes[0]} is not a scene. {_WHAT_A_SCENE_IS} {_HOW_TO_POSE}")
    found = survey(scenes[0], options)
    found.faults.raise_errors()
    if not found.scene.photos:
        raise UserError("\n".join(found.scene.faults))
    return found.scene


def survey(root: str | Path, options: ReadOptions = AS_FOUND) -> Survey:
    """Read one scene, posed or not, and gather its faults. No photograph is decoded."""
    root, faults = Path(root).resolve(), Faults()
    about = _read_scene_file(root / "scene.json")
    layout, reading = read_layout(root, options.layout, faults)
    if not reading.files:
        raise UserError(f"{root} has no photographs. {_WHAT_A_SCENE_IS}")
    reading.metric |= about.metric
    if garbled := [name for name in reading.files if re.search(r"[\ud800-\udfff]", name)]:
        raise UserError(f"Names in {root} are not UTF-8 text. Rename {some(map(ascii, garbled))}.")

    photos = {
        name: Photo(name, reading.files[name], *pose, reading.masks.get(name), reading.reduction)
        for name, pose in sorted(reading.poses.items())
    }
    facts = _conditions(root, reading, _read_headers(reading, photos, faults), options, faults)
    conditions = facts.frame()
    unregistered = tuple(name for name in facts.names if name not in photos)
    if not photos:
        faults.warn(f"No image in {root} has a pose. {_HOW_TO_POSE}")
    elif unregistered:
        _report_unregistered(conditions, facts.axes, unregistered, faults)

    named = root.parent if root.name == "nerfstudio" else root
    scene = Scene(
        name=named.name,
        root=root,
        layout=layout,
        photos=photos,
        conditions=conditions,
        axes=facts.axes,
        read_tracks=reading.read_tracks,
        synthetic=about.synthetic,
        unregistered=unregistered,
        own_split=reading.own_split,
        labels=read_scene_labels(named) | about.labels,
        faults=faults.warnings,
    )
    return Survey(scene, facts, reading, faults)


def _read_scene_file(path: Path) -> SceneFile:
    content: dict[str, Any] = read_json(check_size(path, MIB)) if path.is_file() else {}
    check_format(path, content.get("format", FORMAT), FORMAT)
    return validate(SceneFile, content, path)


def _read_headers(reading: Reading, photos: dict[str, Photo], faults: Faults) -> dict[str, Exif]:
    exifs = {}
    for name, path in track(reading.files.items(), "Reading headers"):
        try:
            with opened(path) as image:
                exifs[name] = exif_of(image)
                if name in photos:
                    _check_reduction(photos[name], grid_of(photos[name], image)[0], faults)
        except UserError as error:
            (faults.error if name in photos else faults.warn)(str(error))
    return exifs


def _check_reduction(photo: Photo, size: tuple[int, int], faults: Faults) -> None:
    factor = round(photo.lens.width / size[0])
    if photo.reduction > 1 and factor not in (1, photo.reduction):
        faults.warn(
            f"images_{photo.reduction} holds images at 1/{factor} of their cameras' size. They are "
            f"used as factor {photo.reduction}, so compare scores at the same size only.",
            photo.name,
        )


def _conditions(
    root: Path, reading: Reading, exifs: dict[str, Exif], options: ReadOptions, faults: Faults
) -> Facts:
    try:
        zone = parse_zone(options.timezone) if options.timezone else None
    except ValueError as error:
        raise UserError(f"--timezone {options.timezone!r} {error}.") from error
    time_in = name_reader(options.name_time) if options.name_time else None
    stated = Stated()
    with faults.collecting():
        if table := find_table(root, faults):
            stated = read_table(table, reading.files, faults)

    facts = Facts(reading.files, stated.own_axes)
    for name in facts.names:
        facts.offer(name, "table", stated.values.get(name, {}))
        facts.offer(name, "option", {"timezone": zone})
        if time_in:
            facts.offer(name, "name", {"timestamp": time_in(name)})
            if name not in facts["timestamp"]:
                faults.warn(f"Names do not match --name-time {options.name_time!r}.", name)
        facts.offer(name, "dataset", reading.stated.get(name, {}))
        exif = vars(exifs.get(name, Exif()))
        columns = ("latitude", "longitude", "height", "exposure", "device")
        facts.offer(name, "exif", {column: exif[column] for column in columns})
    with faults.collecting():
        add_heights(facts, reading, faults)  # before places are shared out: it compares them
    fill_places(facts, faults)
    settle_times(facts, exifs, faults)
    derive_labels(facts, faults)
    derive_sessions(facts, faults)
    return facts


def _report_unregistered(
    conditions: pd.DataFrame, axes: tuple[str, ...], names: tuple[str, ...], faults: Faults
) -> None:
    """Hard conditions are the ones that fail to register, and a mean without them looks better."""
    lost = conditions.loc[list(names)]
    partly = []
    for axis in (*axes, "session"):
        totals = conditions[axis].value_counts()
        for value, count in sorted(lost[axis].value_counts().items()):
            if value != UNKNOWN and count == totals[value]:
                faults.warn(
                    "NO IMAGE IS REGISTERED in these conditions, so every score leaves them out "
                    "and may look better for it.",
                    f"{axis}={value}: {count:,} lost",
                )
            elif value != UNKNOWN and totals[value] < len(conditions):
                partly.append(
                    (count / totals[value], f"{axis}={value}: {count} of {totals[value]}")
                )
    worst = [text for _, text in sorted(partly, key=lambda share: -share[0])]
    faults.warn(
        f"{len(names):,} of {len(conditions):,} images are not registered: they have no pose, and "
        f"are neither trained on nor scored.{f' Worst: {some(worst, 8)}.' if worst else ''}",
        *names,
    )
