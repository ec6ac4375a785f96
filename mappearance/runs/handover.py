"""Takes renders from a method's process, which is not trusted, and hashes them."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from mappearance.bundle import Query
from mappearance.errors import UserError
from mappearance.faults import some

MAX_FAULTS_NAMED = 40


def _content(path: Path, query: Query) -> bytes:
    width, height = query.camera.width, query.camera.height
    if not path.is_file() and not path.is_symlink():
        raise ValueError("is missing")
    if path.resolve() != path or path.stat().st_nlink > 1:
        raise ValueError("is a link, which could lead to a photograph")
    if path.stat().st_size > 8 * width * height + (1 << 20):
        raise ValueError(f"is too large for a {width}×{height} PNG")
    content = path.read_bytes()
    try:
        with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
            size, mode = image.size, image.mode
            if size == (width, height):
                image.load()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError("is not a whole PNG") from error
    if size != (width, height):
        raise ValueError(f"is {size[0]}×{size[1]}, not {width}×{height}")
    if mode not in ("RGB", "L", "P"):
        raise ValueError(f"is {mode}, not 8-bit RGB")
    return content


def take_renders(name: str, source: Path, queries: Sequence[Query], out: Path) -> dict[str, str]:
    """Copy QUERY.png for each query into the new folder `out`; return their SHA-256."""
    out.mkdir()
    hashes, faults = {}, []
    wanted = {f"{query.id}.png": query for query in queries}
    for file, query in wanted.items():
        try:
            content = _content(source / file, query)
        except ValueError as error:
            faults.append(f"{file} {error}")
            continue
        (out / file).write_bytes(content)
        hashes[query.id] = hashlib.sha256(content).hexdigest()
    faults += [
        f"{p.name!r} is no query" for p in sorted(source.glob("*.png")) if p.name not in wanted
    ]
    if faults:
        raise UserError(
            f"{name} did not leave the right renders: {some(faults, MAX_FAULTS_NAMED, '; ')}. "
            "Write one ordinary file QUERY.png for each query into {out}."
        )
    return hashes
