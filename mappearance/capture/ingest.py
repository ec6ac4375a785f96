"""`mappear ingest`: videos and photographs become a scene's images/, masks/ and metadata.csv."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mappearance import files, tables
from mappearance.capture.manifest import WORK, read_manifest, write_manifest
from mappearance.capture.metadata import Row, read_rows, sessions_for, write_rows
from mappearance.capture.privacy import Detector, hide
from mappearance.capture.settings import IngestSettings
from mappearance.capture.shots import split_at_pauses
from mappearance.capture.sources import (
    VIDEO_SUFFIXES,
    Album,
    Picture,
    Source,
    Video,
    time_of,
    written_name,
)
from mappearance.capture.workspace import SCRATCH, locked, move_into_place
from mappearance.conditions.exif import Exif
from mappearance.config import validate
from mappearance.errors import UserError
from mappearance.progress import note, warn
from mappearance.scene.images import SUFFIXES, list_files
from mappearance.scene.load import survey

JPEG_QUALITY = 95
SET_ASIDE_COLUMNS = ["source", "image", "reason"]


@dataclass(frozen=True)
class Ingested:
    """What one call did."""

    added: pd.DataFrame
    """The new rows of metadata.csv."""
    set_aside: pd.DataFrame
    """`source`, `image` and `reason`."""
    failed: list[str]
    """A message for each source that could not be read."""


def ingest(
    sources: str | Path | Sequence[str | Path], out: str | Path, **settings: object
) -> Ingested:
    """Add videos, photographs and folders of either to the scene `out`, which may be new.

    A source that cannot be read is reported in `failed`, and the others are kept. `settings` are
    the fields of `IngestSettings`.
    """
    options, scene = validate(IngestSettings, settings, "ingest"), Path(out).expanduser().resolve()
    paths = _find([sources] if isinstance(sources, str | Path) else sources, scene)
    albums = defaultdict(list)
    with locked(scene):
        writer = _Writer(scene, options)
        for path in paths:
            if path.suffix.lower() not in VIDEO_SUFFIXES:
                albums[path.parent].append(path)
            elif new := writer.new([path]):
                video = Video(path)
                writer.add(video, video.pictures(options.overlap), new)
        for folder, photographs in albums.items():
            if new := writer.new(photographs):
                album = Album(folder)
                writer.add(album, album.pictures(list(new.values())), new)
        return writer.finish()


def _find(sources: Iterable[str | Path], scene: Path) -> list[Path]:
    found = []
    for source in (Path(source).expanduser().resolve() for source in sources):
        if source.is_relative_to(scene / "images"):
            raise UserError(f"{source} is in the scene already. Run `mappear register {scene}`.")
        if source.is_dir():
            inside = list_files(source, SUFFIXES | VIDEO_SUFFIXES).values()
            own = [scene / folder for folder in ("images", "masks", WORK)]
            found += [path for path in inside if not any(map(path.is_relative_to, own))]
        elif not source.is_file():
            raise UserError(f"{source} does not exist. Give videos, photographs or their folders.")
        elif source.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES:
            found.append(source)
        elif source.suffix.lower() != ".srt":  # read with its video
            warn(f"{source} is left out: it is neither a video nor a photograph.")
    if not found:
        kinds = ", ".join(sorted(VIDEO_SUFFIXES | SUFFIXES))
        raise UserError(f"There is no video or photograph to ingest. These are read: {kinds}.")
    return found


class _Writer:
    """Adds one source at a time. The manifest is written last, so a killed run does it again."""

    def __init__(self, scene: Path, options: IngestSettings) -> None:
        self.scene, self.options = scene, options
        self.rows, self.manifest = read_rows(scene), read_manifest(scene)
        self.added: list[Row] = []
        self.set_aside: list[tuple[str, str, str]] = []
        self.failed: list[str] = []
        self.detector = Detector(options.detector) if options.blur_people else None

    def new(self, paths: Sequence[Path]) -> dict[str, Path]:
        """By digest, the files that the scene does not hold yet."""
        found: dict[str, Path] = {}
        for path in paths:
            try:
                found.setdefault(files.file_digest(path), path)
            except OSError as error:
                self._fail(f"Cannot read {path}: {error.strerror}. Copy it again.")
        homes = {digest: self.manifest.sources.get(digest) for digest in found}
        held = {home for home in homes.values() if home and (self.scene / "images" / home).is_dir()}
        for home in sorted(held):
            note(f"Already in the scene: images/{home}")
            if self.detector and not self.manifest.blurred.get(home):
                self._fail(f"images/{home} is not blurred. Delete that folder, and ingest again.")
        return {digest: path for digest, path in found.items() if homes[digest] not in held}

    def add(self, source: Source, pictures: Iterator[Picture], new: Mapping[str, Path]) -> None:
        title = source.path.stem if isinstance(source, Video) else source.path.name
        folder = re.sub(r"[^\w-]+", "_", title)[:60].strip("_-") + f"_{min(new)[:6]}"
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=self.scene / WORK) as name:
            stage = Path(name)
            try:
                exifs = {picture.name: self._write(picture, stage) for picture in pictures}
            except UserError as error:
                self._fail(str(error))
                return
            unfit = {} if self.options.keep_all else source.unfit
            for name in unfit.keys() & exifs.keys():
                del exifs[name]
                (stage / "images" / name).unlink()
                (stage / "masks" / f"{name}.png").unlink(missing_ok=True)
            for kind in ("masks", "images"):  # an image is never there without its mask
                if exifs and (stage / kind).exists():
                    move_into_place(stage / kind, self.scene / kind / folder)
        for message in source.failed:
            self._fail(message)
        rows = self._rows(source, folder, exifs)
        # Rows left from a time when this source was in the scene; the user's globs stay.
        stale = re.compile(rf"{re.escape(folder)}/[^*]+").fullmatch
        self.rows = [row for row in self.rows if not stale(str(row["image"]))] + rows
        self.added += rows
        write_rows(self.scene, self.rows)
        self._record_unfit(source.path.name, folder, unfit)
        seen = exifs.keys() | unfit.keys()
        read = {
            digest
            for digest, path in new.items()
            if isinstance(source, Video) or written_name(path) in seen
        }
        self.manifest.sources |= dict.fromkeys(read, folder)
        self.manifest.blurred[folder] = self.options.blur_people
        self.manifest.focal_35mm |= {
            f"{folder}/{name}": exif.focal_35mm for name, exif in exifs.items() if exif.focal_35mm
        }
        write_manifest(self.scene, self.manifest)
        note(f"{source.path.name}: {len(rows)} images in images/{folder}, {len(unfit)} set aside.")

    def _write(self, picture: Picture, stage: Path) -> Exif:
        pixels, keep = picture.pixels, picture.opaque
        if self.detector and len(boxes := self.detector.boxes(pixels)):
            pixels, clear = hide(pixels, boxes)
            keep = clear if keep is None else clear & keep
        if keep is not None:
            (stage / "masks").mkdir(exist_ok=True)
            Image.fromarray(keep.astype(np.uint8) * 255).save(
                stage / "masks" / f"{picture.name}.png"
            )
        (stage / "images").mkdir(exist_ok=True)
        # Made from bare pixels, so that no tag of the source survives.
        Image.fromarray(pixels).save(
            stage / "images" / picture.name, quality=JPEG_QUALITY, subsampling=0
        )
        return picture.exif

    def _rows(self, source: Source, folder: str, exifs: Mapping[str, Exif]) -> list[Row]:
        times = {name: time_of(exif, self.options.zone) for name, exif in exifs.items()}
        _warn_of_missing_times(source.path, folder, list(times.values()))
        if isinstance(source, Video):
            runs = [list(exifs)]
        else:
            seconds = {
                n: t.replace(tzinfo=t.tzinfo or UTC).timestamp() for n, t in times.items() if t
            }
            runs = split_at_pauses(seconds, {name: exif.device for name, exif in exifs.items()})
        sequences = {
            name: folder if len(runs) == 1 else f"{folder}_{number}"
            for number, run in enumerate(runs, 1)
            for name in run
        }
        rows: list[Row] = []
        for name, exif in exifs.items():
            time = times[name]
            row: Row = {
                "image": f"{folder}/{name}",
                "timestamp": time and time.isoformat(timespec="milliseconds"),
                "latitude": exif.latitude and round(exif.latitude, 8),
                "longitude": exif.longitude and round(exif.longitude, 8),
                "height": exif.height and round(exif.height, 2),
                "exposure": exif.exposure,
                "session": None if time and time.tzinfo else folder,
                "sequence": sequences.get(name),
                "device": exif.device,
            }
            rows.append(row | self.options.labels)
        return rows

    def _record_unfit(self, source: str, folder: str, unfit: Mapping[str, str]) -> None:
        rows = [(source, f"{folder}/{name}", reason) for name, reason in unfit.items()]
        self.set_aside += rows
        path, table = self.scene / "set_aside.csv", pd.DataFrame(rows, columns=SET_ASIDE_COLUMNS)
        if rows:
            table = pd.concat([tables.read_csv(path), table]) if path.exists() else table
            tables.write_csv(table.drop_duplicates("image", keep="last"), path)

    def _fail(self, message: str) -> None:
        warn(message)
        self.failed.append(message)

    def finish(self) -> Ingested:
        """Sessions come last, as one visit may be several sources in any order."""
        if self.added:
            sessions = sessions_for({str(row["image"]) for row in self.added}, survey(self.scene))
            for row in self.added:
                row["session"] = sessions.get(str(row["image"]), row["session"])
            write_rows(self.scene, self.rows)
        set_aside = pd.DataFrame(self.set_aside, columns=SET_ASIDE_COLUMNS)
        return Ingested(pd.DataFrame(self.added), set_aside, self.failed)


def _warn_of_missing_times(source: Path, folder: str, times: list[datetime | None]) -> None:
    if missing := times.count(None):
        warn(
            f"{source} gives no capture time for {missing} images. They are kept, but their season "
            f"and time of day are unknown. To give one, add a row to metadata.csv with the image "
            f"{folder}/* and a timestamp."
        )
    if any(time and not time.tzinfo for time in times):
        warn(
            f"{source} has local times with neither a zone nor a place. Add a row to metadata.csv "
            f"with the image {folder}/* and a timezone, or ingest with --timezone."
        )
