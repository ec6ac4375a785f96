"""Limits on input, far above real use. Anything beyond them is refused before it is read."""

from pathlib import Path

from mappearance.errors import UserError

MIB = 1 << 20
MAX_IMAGES = 200_000
MAX_IMAGE_PIXELS = 150_000_000
MAX_IMAGE_BYTES = 1024 * MIB
MAX_MODEL_BYTES = 65_536 * MIB
MAX_JSON_BYTES = 256 * MIB
MAX_TABLE_BYTES = 128 * MIB
MAX_TABLE_ROWS = 200_000
MAX_TABLE_COLUMNS = 200


def check_size(path: Path, limit: int) -> Path:
    if path.stat().st_size > limit:
        raise UserError(
            f"{path} is over the limit of {limit // MIB:,} MiB for a file of its kind. "
            "Check that it is the right file, or divide the scene."
        )
    return path
