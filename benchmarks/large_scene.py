"""Time `mappear inspect` and `mappear split --no-bundle` on a campus-sized scene.

    python -m benchmarks.large_scene [--images 12300] [--keep FOLDER]

The scene has small JPEGs with EXIF times, places and exposures, a binary COLMAP model with tracks
and a distorted lens, and a metadata.csv with a row for each image. Each command must take under
15 s on two cores.
"""

import argparse
import csv
import sys
import tempfile
import zlib  # noqa: F401  (before pycolmap, whose own copy crashes Pillow's PNG writer)
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pycolmap
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from benchmarks.measuring import mappear

SESSIONS = 100
SIZE = 64, 48
FEATURES = 100
TRACK_LENGTH = 5
LIMIT_SECONDS = 15


def exif_at(moment: datetime, rng: np.random.Generator) -> Image.Exif:
    exif = Image.Exif()
    exif.update({Base.Make: "Maker", Base.Model: "Phone"})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: f"{moment:%Y:%m:%d %H:%M:%S}",
        Base.ExposureTime: 1 / 250,
        Base.FNumber: 1.8,
        Base.ISOSpeedRatings: 100,
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: (39.0, 19.0, round(rng.uniform(40, 50), 2)),
        GPS.GPSLongitudeRef: "W",
        GPS.GPSLongitude: (76.0, 37.0, round(rng.uniform(10, 20), 2)),
    }
    return exif


def write_scene(root: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    model = pycolmap.Reconstruction()
    lens = {"width": SIZE[0], "height": SIZE[1], "params": [60, 32, 24, 0.05]}
    model.add_camera_with_trivial_rig(pycolmap.Camera(camera_id=1, model="SIMPLE_RADIAL", **lens))
    rows = [["image", "height", "weather"]]
    for number in range(count):
        session, view = number % SESSIONS, number // SESSIONS
        start = datetime(2024, 1, 2, (9, 13, 17, 22)[session % 4]) + timedelta(session * 7 // 2)
        name = f"visit{session:03}/{view:05}.jpg"
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(rng.integers(0, 256, (SIZE[1], SIZE[0], 3), np.uint8))
        picture.save(root / "images" / name, exif=exif_at(start + timedelta(0, 5 * view), rng))

        height = (1.7, 1.7, 60, 100)[view % 4]
        rotation = pycolmap.Rotation3d(rng.normal(size=3))
        pose = pycolmap.Rigid3d(rotation, -(rotation * [*rng.uniform(-200, 200, 2), height]))
        features = rng.uniform((0, 0), SIZE, (FEATURES, 2))
        model.add_image_with_trivial_frame(pycolmap.Image(name, features, 1, number + 1), pose)
        rows.append([name, str(height), ("clear", "cloudy")[session % 3 == 0]])
    for first in range(1, count - TRACK_LENGTH + 2, TRACK_LENGTH):
        for feature in range(FEATURES):
            seen = [pycolmap.TrackElement(first + i, feature) for i in range(TRACK_LENGTH)]
            model.add_point3D(rng.normal(size=3), pycolmap.Track(seen))
    (root / "sparse" / "0").mkdir(parents=True)
    model.write(root / "sparse" / "0")
    with (root / "metadata.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)


def timed(*arguments: object) -> float:
    cost = mappear(*arguments)
    print(f"mappear {arguments[0]}: {cost}")
    return cost.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--images", type=int, default=12_300)
    parser.add_argument("--keep", type=Path, help="make the scene here, or reuse it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scene = arguments.keep or Path(scratch, "scene")
        if not (scene / "metadata.csv").exists():
            write_scene(scene, arguments.images)
        inspect = timed("inspect", "--data", scene, "--out", Path(scratch, "table.csv"))
        holdout = "--holdout", "winter-night", "--no-bundle"
        split = timed("split", "--data", scene, *holdout, "--out", Path(scratch, "split"))
    if max(inspect, split) > LIMIT_SECONDS:
        sys.exit(f"Over the limit of {LIMIT_SECONDS} s.")


if __name__ == "__main__":
    main()
