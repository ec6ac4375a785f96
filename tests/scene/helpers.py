"""Small scenes and photographs, made to order."""

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from mappearance.scene.load import ReadOptions, load_scene, survey
from mappearance.scene.prepare import Sizing, prepare

PINHOLE = "PINHOLE 64 48 50 50 32 24"
BALTIMORE = {
    GPS.GPSLatitudeRef: "N",
    GPS.GPSLatitude: (39.0, 19.0, 48.0),
    GPS.GPSLongitudeRef: "W",
    GPS.GPSLongitude: (76.0, 37.0, 12.0),
}


def noise(size=(64, 48), seed=0):
    return np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)


def save(path, pixels=None, *, taken=None, tags=(), camera=(), gps=(), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif.update(tags)
    if camera or taken:
        exif[IFD.Exif] = dict(camera) | ({Base.DateTimeOriginal: taken} if taken else {})
    if gps:
        exif[IFD.GPSInfo] = dict(gps)
    options |= {"exif": exif.tobytes()} if exif else {}
    Image.fromarray(noise() if pixels is None else pixels).save(path, **options)
    return path


def write_model(folder, names, camera=PINHOLE, centres=None):
    """A text model without points, whose cameras look along +z."""
    folder.mkdir(parents=True, exist_ok=True)
    centres = [(i, 0, 0) for i in range(len(names))] if centres is None else centres
    (folder / "cameras.txt").write_text(f"5 {camera}\n")
    lines = (
        f"{10 + i} 1 0 0 0 {-x} {-y} {-z} 5 {name}\n\n"
        for i, (name, (x, y, z)) in enumerate(zip(names, centres, strict=True))
    )
    (folder / "images.txt").write_text("".join(lines), encoding="utf-8")
    (folder / "points3D.txt").write_text("")


def posed(root, names, table=None, **model):
    """A scene of these images. Those that have no file yet get one."""
    for seed, name in enumerate(names):
        if not (root / "images" / name).exists():
            save(root / "images" / name, noise(seed=seed))
    write_model(root / "sparse" / "0", names, **model)
    if table is not None:
        (root / "metadata.csv").write_text(table, encoding="utf-8", newline="")
    return root


def prepared(root, downscale=None, **options):
    scene = load_scene(root, ReadOptions(**options))
    return prepare(list(scene.photos.values()), Sizing(480, downscale))


def surveyed(root, **options):
    return survey(root, ReadOptions(**options)).scene


def said(scene, *words):
    return any(all(word in fault for word in words) for fault in scene.faults)
