"""What a photograph says about its own capture: EXIF, and the XMP that DJI adds."""

import math
import re
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from mappearance.conditions.cells import parse_zone

_DAMAGED = (KeyError, ValueError, TypeError, ZeroDivisionError, OverflowError, IndexError)
_RELATIVE_ALTITUDE = re.compile(rb"RelativeAltitude(?:=[\"']|>)\s*([+-]?\d+(?:\.\d+)?)")
_MAPILLARY_TIME = re.compile(r'"MAPCaptureTime": ?"([\d_]+)"')


@dataclass(frozen=True)
class Exif:
    """None wherever the photograph does not say."""

    local: datetime | None = None
    """The camera's clock at capture, with its offset if it recorded one. Never the edit time."""
    gps_time: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    height: float | None = None
    """Metres above the take-off point. GPS altitude is above the sea, and is never used."""
    exposure: float | None = None
    """Seconds × ISO / f-number²."""
    device: str | None = None
    focal_35mm: float | None = None


def exif_of(image: Image.Image) -> Exif:
    """From the header alone. A damaged tag costs only its own value."""
    main: Any = {}
    camera: dict[int, Any] = {}
    gps: dict[int, Any] = {}
    with warnings.catch_warnings(action="ignore"), suppress(*_DAMAGED, SyntaxError, struct.error):
        main = Image.Image.getexif(image)  # the method for PNG would decode the whole picture
        camera, gps = main.get_ifd(IFD.Exif), main.get_ifd(IFD.GPSInfo)

    found: dict[str, Any] = {}
    with suppress(*_DAMAGED):
        year, month, day, hour, minute, second = _integers(camera[Base.DateTimeOriginal])[:6]
        found["local"] = datetime(year, month, day, hour, minute, second)
        zone = parse_zone(_text(camera[Base.OffsetTimeOriginal]))
        found["local"] = found["local"].replace(tzinfo=zone)
    with suppress(*_DAMAGED):
        year, month, day = _integers(gps[GPS.GPSDateStamp])
        clock = timedelta(hours=_sexagesimal(gps[GPS.GPSTimeStamp]))
        if year > 1980:  # a receiver without a fix counts from its epoch
            found["gps_time"] = datetime(year, month, day, tzinfo=UTC) + clock
    with suppress(*_DAMAGED):
        if match := _MAPILLARY_TIME.search(_text(main.get(Base.ImageDescription))):
            moment = datetime.strptime(match[1], "%Y_%m_%d_%H_%M_%S_%f")
            found.setdefault("local", moment.replace(tzinfo=UTC))
    with suppress(*_DAMAGED):
        north = {"N": 1, "S": -1}[_text(gps[GPS.GPSLatitudeRef])]
        east = {"E": 1, "W": -1}[_text(gps[GPS.GPSLongitudeRef])]
        latitude, longitude = (_sexagesimal(gps[t]) for t in (GPS.GPSLatitude, GPS.GPSLongitude))
        if latitude <= 90 and longitude <= 180 and (latitude or longitude):  # 0, 0 is no fix
            found |= {"latitude": north * latitude, "longitude": east * longitude}
    with suppress(*_DAMAGED):
        iso = camera[Base.ISOSpeedRatings]
        light = float(camera[Base.ExposureTime]) * (iso[0] if isinstance(iso, tuple) else iso)
        if 0 < (exposure := light / float(camera[Base.FNumber]) ** 2) < math.inf:
            found["exposure"] = exposure
    with suppress(*_DAMAGED):
        found["focal_35mm"] = float(camera[Base.FocalLengthIn35mmFilm]) or None
    if altitude := _RELATIVE_ALTITUDE.search(image.info.get("xmp") or b""):
        found["height"] = float(altitude[1])
    make, model = _text(main.get(Base.Make)), _text(main.get(Base.Model))
    repeated = model.lower().startswith(make.lower().partition(" ")[0])
    return Exif(**found, device=(model if repeated else f"{make} {model}".strip()) or None)


def _text(value: object) -> str:
    return " ".join(value.partition("\0")[0].split()) if isinstance(value, str) else ""


def _integers(value: object) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", _text(value))]


def _sexagesimal(parts: tuple[float, ...]) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))
