"""Makes the bundle. Nothing here is given a test photograph, or even a test view's name."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from mappearance import bundle
from mappearance.bundle import Query
from mappearance.files import write_json
from mappearance.progress import track, warn
from mappearance.protocol.points import colour, tolerance, training_sightings, triangulate
from mappearance.protocol.queries import all_keys, metadata_of
from mappearance.scene.model import Scene
from mappearance.scene.prepare import Prepared


def write_bundle(
    out: Path, index: dict[str, Any], images: Sequence[Prepared], points: bytes
) -> None:
    write_json(out / "bundle.json", index)
    (out / "points.safetensors").write_bytes(points)
    views = zip(index["train"], images, strict=True)
    for view, image in track(views, "Writing the bundle", len(images)):
        for key, source in (("image", image.image_path), ("mask", image.mask_path)):
            if source:
                (out / view[key]).parent.mkdir(exist_ok=True)
                # A copy: through a link, a method could alter the cache or another fold.
                shutil.copyfile(source, out / view[key])


def make_index(
    scene: Scene,
    images: Sequence[Prepared],
    origin: np.ndarray,
    keys: Sequence[str],
    queries: Sequence[Query],
) -> dict[str, Any]:
    """bundle.json."""
    conditions = scene.conditions.loc[[image.name for image in images]]
    sessions = conditions["session"].factorize()[0]
    views = zip(images, sessions, metadata_of(conditions, all_keys(scene.axes)), strict=True)
    return {
        "format": bundle.FORMAT,
        "fields": list(keys),
        "labels": [key for key in keys if key in scene.axes],
        "train": [
            {
                "image": f"images/{number:06}.png",
                "mask": f"masks/{number:06}.png" if image.mask_path else None,
                "session": f"s{session}",
                "camera": image.camera.recentred(origin).to_json(),
                "metadata": metadata,
            }
            for number, (image, session, metadata) in enumerate(views)
        ],
        "queries": [
            {"id": query.id, "camera": query.camera.to_json(), "metadata": query.metadata}
            for query in sorted(queries, key=lambda query: query.id)
        ],
    }


def make_points(scene: Scene, images: Sequence[Prepared], origin: np.ndarray) -> bytes:
    """points.safetensors: from the scene's tracks, or else from features matched here."""
    cameras = [image.camera.recentred(origin) for image in images]
    positions = np.empty((0, 3))
    if (tracks := scene.read_tracks()) is not None:
        photos = [scene.photos[image.name] for image in images]
        limits = [tolerance(p.lens.width, p.lens.height, p.lens.params[0]) for p in photos]
        positions, seen = triangulate(training_sightings(tracks, photos), cameras, np.array(limits))
    if not len(positions):
        from mappearance.protocol.matching import match_features

        limits = [tolerance(camera.width, camera.height, camera.fx) for camera in cameras]
        positions, seen = triangulate(match_features(images, cameras), cameras, np.array(limits))
    points = colour(positions, seen, cameras, images)
    if not len(points["positions"]):
        warn("No point could be triangulated from the training images, so the bundle has none.")
    return safetensors.numpy.save(points)
