"""A bundle's fingerprint, from its files alone, so that a copy on another machine has the same."""

from pathlib import Path

from mappearance.files import digest, file_digest


def bundle_fingerprint(root: Path) -> str:
    """Hidden files, such as those that macOS leaves in a folder, do not count."""
    files = (path for path in root.rglob("[!.]*") if path.is_file())
    return digest({path.relative_to(root).as_posix(): file_digest(path) for path in files})
