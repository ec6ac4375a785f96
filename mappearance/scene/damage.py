"""Looks for the damage that reading a scene's headers does not show."""

from mappearance.scene import images
from mappearance.scene.load import Survey
from mappearance.scene.model import Photo
from mappearance.scene.prepare import Sizing, grid_of, mask_orientation, prepare

_ENDINGS = {".jpg": b"\xff\xd9", ".jpeg": b"\xff\xd9", ".png": b"IEND"}
_TAIL_BYTES = 1024  # some phones write a few of their own after the end


def find_damage(found: Survey, decode_at: Sizing | None = None) -> None:
    """Add to the survey's faults. With `decode_at`, prepare every photograph as a run would."""
    photos = list(found.scene.photos.values())
    if decode_at:
        with found.faults.collecting():
            prepare(photos, decode_at)
    else:
        for photo in photos:
            with found.faults.collecting():
                _check_cheaply(photo)
    with found.faults.collecting():
        found.reading.read_points()


def _check_cheaply(photo: Photo) -> None:
    if (ending := _ENDINGS.get(photo.path.suffix.lower())) and photo.path.is_file():
        with photo.path.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, 2) - _TAIL_BYTES))
            if ending not in stream.read():
                images.decode(photo.path)
    if photo.mask_path:
        with images.opened(photo.path) as image:
            _, orientation = grid_of(photo, image)
        with images.opened(photo.mask_path) as mask:
            mask_orientation(photo, images.stored_size(mask), orientation)
