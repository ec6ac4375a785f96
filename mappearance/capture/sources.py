"""Videos and folders of photographs, as pictures with what is known of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mappearance.capture import quality
from mappearance.capture.extras import require
from mappearance.capture.telemetry import Telemetry, read_telemetry
from mappearance.conditions.clock import capture_time, zone_at
from mappearance.conditions.exif import Exif, exif_of
from mappearance.conditions.names import clean_name
from mappearance.errors import UserError
from mappearance.limits import MAX_IMAGE_PIXELS
from mappearance.progress import track, warn
from mappearance.scene.images import decode, opened, orient, orientation_of

VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts"}
# Not playlists, which would have FFmpeg open other files.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts"}
_HDR_TRANSFERS = (16, 18)  # PQ and HLG
MIN_DECODED_SHARE = 0.9
"""Of the stated duration. A truncated file may end without an error."""
NEARBY_PHOTOGRAPHS = 5


@dataclass(frozen=True)
class Picture:
    name: str
    """Its file's name in the source's folder."""
    pixels: np.ndarray
    """Upright."""
    exif: Exif
    opaque: np.ndarray | None = None


@dataclass
class Source:
    """Once `pictures` is exhausted, `unfit` gives the reason against each unfit one by name."""

    path: Path
    unfit: dict[str, str] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)


class Video(Source):
    def pictures(self, overlap: float) -> Iterator[Picture]:
        av = require("av")
        measured: list[quality.Quality] = []
        count = 0
        try:
            with av.open(self.path, options=_CONTAINERS) as file:
                telemetry = read_telemetry(self.path, file.metadata)
                frames = self._frames(file, telemetry, measured)
                for number, seconds, frame in quality.choose(frames, overlap):
                    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    count += 1
                    yield Picture(f"{number:06}.jpg", pixels, _exif_at(telemetry, seconds))
        except (av.FFmpegError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise UserError(
                f"{self.path} is damaged or is no video ({reason}), and nothing of it was added. "
                "Copy it from the camera again."
            ) from error
        # Each frame is compared with some five chosen frames' worth on either side.
        reach = NEARBY_PHOTOGRAPHS * len(measured) // count
        self.unfit = {f"{n:06}.jpg": why for n, why in quality.faults(measured, reach).items()}

    def _frames(
        self, file: Any, telemetry: Telemetry, measured: list[quality.Quality]
    ) -> Iterator[Any]:
        if not file.streams.video:
            raise ValueError("it has no picture")
        stream = file.streams.video[0]
        codec = stream.codec_context
        if codec.width * codec.height > MAX_IMAGE_PIXELS:
            raise ValueError(f"its frames have over {MAX_IMAGE_PIXELS // 10**6} million pixels")
        if codec.color_trc in _HDR_TRANSFERS:
            warn(f"{self.path} is HDR video, and its frames will look pale. Film with HDR off.")
        first, end = None, 0.0
        width, height = quality.judged_size(codec.width, codec.height)
        total = stream.frames or None
        for number, frame in enumerate(track(file.decode(stream), self.path.name, total)):
            if frame.time is None:
                raise ValueError("its frames have no times")
            first = frame.time if first is None else first
            end = frame.time - first + float((frame.duration or 0) * frame.time_base)
            grey = frame.to_ndarray(format="gray", width=width, height=height, interpolation="AREA")
            measured.append(quality.measure(grey))
            seconds = frame.time - first
            yield (number, seconds, frame), grey, measured[-1], telemetry.height(seconds)
        stated = float((stream.duration or 0) * stream.time_base)
        if not measured or (len(measured) < stream.frames and end < MIN_DECODED_SHARE * stated):
            raise ValueError(f"it ends after {end:.1f} of {stated:.1f} s")


def _exif_at(telemetry: Telemetry, seconds: float) -> Exif:
    latitude, longitude, height = (None if np.isnan(x) else x for x in telemetry.at(seconds))
    return Exif(
        local=telemetry.start and telemetry.start + timedelta(seconds=seconds),
        latitude=latitude,
        longitude=longitude,
        height=height,
        device=telemetry.device,
    )


class Album(Source):
    def pictures(self, paths: Sequence[Path]) -> Iterator[Picture]:
        measured: dict[str, quality.Quality] = {}
        for path in track(paths, self.path.name):
            try:
                with opened(path) as image:
                    exif, orientation = exif_of(image), orientation_of(image)
                pixels, opaque = decode(path)
            except UserError as error:
                self.failed.append(str(error))
                continue
            grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
            size = quality.judged_size(*grey.shape[::-1])
            name = written_name(path)
            measured[name] = quality.measure(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
            opaque = None if opaque is None or opaque.all() else orient(opaque, orientation)
            yield Picture(name, orient(pixels, orientation), exif, opaque)
        names, found = list(measured), quality.faults(list(measured.values()), NEARBY_PHOTOGRAPHS)
        self.unfit = {names[index]: reason for index, reason in found.items()}


def written_name(path: Path) -> str:
    name = clean_name(path.name)
    return name if path.suffix.lower() in (".jpg", ".jpeg", ".png") else f"{name}.jpg"


def time_of(exif: Exif, zone: tzinfo | None) -> datetime | None:
    """Without an offset if neither the camera, the user nor the place gives one."""
    if zone is None and exif.latitude is not None and exif.longitude is not None:
        zone = zone_at(exif.latitude, exif.longitude)
    try:
        return capture_time(exif, zone)[0]
    except ValueError:
        return exif.local
