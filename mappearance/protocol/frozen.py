"""A split folder as it stands on disk. docs/holdouts.md describes split.csv and split.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pydantic

from mappearance.config import validate
from mappearance.errors import UserError
from mappearance.faults import some
from mappearance.files import PACKAGE, digest, read_json
from mappearance.protocol.definition import Protocol
from mappearance.protocol.split import NUMBER_COLUMNS
from mappearance.scene.model import Lens, Photo
from mappearance.scene.prepare import Prepared, Sizing, prepare
from mappearance.tables import read_csv

FORMAT = 1


class TruthRecord(pydantic.BaseModel):
    """All that is needed to prepare a test photograph again, and to know it for the same."""

    image: str
    query: str = pydantic.Field(pattern=r"^[0-9A-Za-z]+$")
    path: str
    mask_path: str | None
    """Both relative to the scene's root."""
    reduction: int
    lens: Lens
    world_to_camera: list[float] = pydantic.Field(min_length=16, max_length=16)
    digest: str

    @classmethod
    def of(cls, photo: Photo, root: Path, query: str, pixels: str) -> Self:
        def relative(path: Path) -> str:
            return (
                path.relative_to(root) if path.is_relative_to(root) else path.resolve()
            ).as_posix()

        return cls(
            image=photo.name,
            query=query,
            path=relative(photo.path),
            mask_path=relative(photo.mask_path) if photo.mask_path else None,
            reduction=photo.reduction,
            lens=photo.lens,
            world_to_camera=photo.world_to_camera.ravel().tolist(),
            digest=pixels,
        )

    def photo(self, root: Path) -> Photo:
        pose = np.reshape(self.world_to_camera, (4, 4))
        mask_path = root / self.mask_path if self.mask_path else None
        return Photo(self.image, root / self.path, self.lens, pose, mask_path, self.reduction)


class SplitRecord(pydantic.BaseModel):
    """split.json."""

    format: int = FORMAT
    scene_name: str
    scene_root: str
    """Absolute, or for the built-in scene relative to the package, wherever that is installed."""
    scene_labels: dict[str, str]
    synthetic: bool
    protocol: Protocol
    fold: str
    axes: tuple[str, ...]
    confounds: tuple[str, ...]
    faults: tuple[str, ...]
    max_side: int
    downscale: int | None
    origin: tuple[float, float, float]
    """Where the bundle's origin lies in the scene's coordinates."""
    table_digest: str
    index_digest: str = ""
    """Of bundle.json and the training pixels. Empty for a split without a bundle."""
    fingerprints: dict[str, str]
    tests: list[TruthRecord] = []


def table_digest(table: pd.DataFrame) -> str:
    """Of the text alone: the numbers may differ in their last digit between machines."""
    return digest({name: list(table[name]) for name in table if name not in NUMBER_COLUMNS})


@dataclass(frozen=True, eq=False)
class FrozenSplit:
    folder: Path
    table: pd.DataFrame
    scene_name: str
    scene_root: Path
    scene_labels: dict[str, str]
    synthetic: bool
    protocol: Protocol
    fold: str
    axes: tuple[str, ...]
    confounds: tuple[str, ...]
    faults: tuple[str, ...]
    sizing: Sizing
    origin: np.ndarray
    fingerprints: dict[str, str]
    """Of the `split` and, unless it has no bundle, of the `bundle` and the ground `truth`."""
    tests: tuple[TruthRecord, ...]

    @property
    def bundle_path(self) -> Path:
        return self.folder / "bundle"

    @property
    def fields(self) -> tuple[str, ...]:
        return self.protocol.fields

    def truth(self) -> dict[str, Prepared]:
        """Each query's photograph, from the scene. Its camera is in the scene's coordinates."""
        photos = [view.photo(self.scene_root) for view in self.tests]
        if missing := [photo.path for photo in photos if not photo.path.is_file()]:
            raise UserError(
                f"{len(missing)} test photographs of {self.folder} are missing, such as "
                f"{missing[0]}. If the scene has moved, run `mappear split` again with the same "
                "--out and the new --data."
            )
        pairs = list(zip(self.tests, prepare(photos, self.sizing), strict=True))
        if changed := [view.image for view, image in pairs if view.digest != image.digest]:
            raise UserError(
                f"The ground truth has changed since {self.folder} was frozen: "
                f"{some(changed, 10)}. "
                "Restore these photographs and their masks, or split into a new folder."
            )
        return {view.query: image for view, image in pairs}


def read_record(folder: Path) -> SplitRecord:
    path = folder / "split.json"
    if not path.is_file():
        raise UserError(
            f"{folder} has no split.json. Give the folder of one fold that `mappear split` wrote."
        )
    return validate(SplitRecord, read_json(path, FORMAT), path)


def read_frozen(folder: str | Path, *, need_truth: bool = True) -> FrozenSplit:
    """Needs neither the scene nor the bundle."""
    folder = Path(folder)
    record = read_record(folder)
    if need_truth and not record.tests:
        raise UserError(f"{folder} was split with --no-bundle. Split again without that option.")
    table = read_csv(folder / "split.csv", NUMBER_COLUMNS)
    if table_digest(table) != record.table_digest:
        raise UserError(
            f"{folder / 'split.csv'} has changed since it was frozen. Run the same split again to "
            "restore it; to choose other views, write a protocol."
        )
    return FrozenSplit(
        folder,
        table,
        record.scene_name,
        PACKAGE / record.scene_root,
        record.scene_labels,
        record.synthetic,
        record.protocol,
        record.fold,
        record.axes,
        record.confounds,
        record.faults,
        Sizing(record.max_side, record.downscale),
        np.array(record.origin),
        record.fingerprints,
        tuple(record.tests),
    )
