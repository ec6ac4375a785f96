"""Freezes a split: split.json, split.csv and the bundle. No test pixel is stored with them."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np

from mappearance.errors import UserError
from mappearance.files import PACKAGE, atomic, digest, refuse_in_scene, write_json
from mappearance.protocol.definition import Protocol
from mappearance.protocol.duplicates import refuse_duplicates
from mappearance.protocol.fingerprint import bundle_fingerprint
from mappearance.protocol.frozen import (
    FrozenSplit,
    SplitRecord,
    TruthRecord,
    read_frozen,
    read_record,
    table_digest,
)
from mappearance.protocol.poses import Poses
from mappearance.protocol.queries import make_queries, metadata_of, query_keys
from mappearance.protocol.roles import TEST_ROLES
from mappearance.protocol.split import Split
from mappearance.protocol.write_bundle import make_index, make_points, write_bundle
from mappearance.scene.model import Scene
from mappearance.scene.prepare import Sizing, camera_of, prepare
from mappearance.tables import write_csv

__all__ = ["FrozenSplit", "freeze", "read_frozen"]


def freeze(
    scene: Scene, split: Split, sizing: Sizing, out: Path, *, bundle: bool = True
) -> FrozenSplit:
    """What `out` holds is reused if it is the same split, and refused if it is another."""
    refuse_in_scene(out, [scene.root])
    sizing = _sizing(split.protocol, sizing)
    train, tests = ([scene.photos[n] for n in split.images(*r)] for r in (["train"], TEST_ROLES))
    origin = Poses.of([photo.world_to_camera for photo in train]).centres.mean(axis=0)
    keys, names = query_keys(split.protocol, scene.axes), [photo.name for photo in tests]
    queries = make_queries(
        [camera_of(photo, sizing).recentred(origin) for photo in tests],
        metadata_of(scene.conditions.loc[names], keys),
    )
    ids = {name: query.id for name, query in zip(names, queries, strict=True)}
    table = split.table.assign(query=[ids.get(name, "") for name in split.table["image"]])
    record = _describe(scene, split, sizing, origin, table_digest(table))
    used = table.loc[table["role"] != "unused", ["image", "role", "query"]]
    record.fingerprints["split"] = digest([keys, used.to_numpy().tolist()])
    _earlier(out, record)  # before any photograph is decoded

    if bundle:
        prepared = prepare([*train, *tests], sizing)
        images, truth = prepared[: len(train)], prepared[len(train) :]
        refuse_duplicates(scene, truth, images)
        index = make_index(scene, images, origin, keys, queries)
        record.index_digest = digest([index, [image.digest for image in images]])
        record.fingerprints["truth"] = digest({image.name: image.digest for image in truth})
        record.tests = [
            TruthRecord.of(photo, scene.root, ids[photo.name], image.digest)
            for photo, image in zip(tests, truth, strict=True)
        ]

    out.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(out / ".split.lock"), ExitStack() as unfinished:
        if (earlier := _earlier(out, record)) and earlier.tests:
            current = record.model_dump(include={"scene_root", "scene_labels"})
            record = earlier.model_copy(update=current)
        if bundle and not (out / "bundle").exists():
            # It appears last, after its record: whatever a kill leaves missing, a rerun adds.
            scratch = unfinished.enter_context(atomic(out / "bundle"))
            write_bundle(scratch, index, images, make_points(scene, images, origin))
            record.fingerprints["bundle"] = bundle_fingerprint(scratch)
        elif bundle and bundle_fingerprint(out / "bundle") != record.fingerprints.get("bundle"):
            raise UserError(
                f"{out / 'bundle'} has changed since it was frozen. "
                "Delete that folder, and the same command makes it again."
            )
        write_json(out / "split.json", record.model_dump(mode="json"))
        write_csv(table, out / "split.csv")
    return read_frozen(out, need_truth=bundle)


def _sizing(protocol: Protocol, sizing: Sizing) -> Sizing:
    if sizing.downscale is not None and sizing.downscale < 1:
        raise UserError("--downscale must be 1 or more.")
    if protocol.downscale and sizing.downscale not in (None, protocol.downscale):
        raise UserError(
            f"The protocol {protocol.name} is defined at factor {protocol.downscale}. "
            "Leave out --downscale, or choose another protocol."
        )
    return replace(sizing, downscale=protocol.downscale or sizing.downscale)


def _describe(
    scene: Scene, split: Split, sizing: Sizing, origin: np.ndarray, table: str
) -> SplitRecord:
    root, package = scene.root.resolve(), PACKAGE.resolve()
    return SplitRecord(
        scene_name=scene.name,
        scene_root=str(root.relative_to(package) if root.is_relative_to(package) else root),
        scene_labels=scene.labels,
        synthetic=scene.synthetic,
        protocol=split.protocol,
        fold=split.fold,
        axes=scene.axes,
        confounds=split.confounds,
        faults=(*scene.faults, *split.faults),
        max_side=sizing.max_side,
        downscale=sizing.downscale,
        origin=tuple(origin),
        table_digest=table,
        fingerprints={},
    )


def _earlier(out: Path, new: SplitRecord) -> SplitRecord | None:
    """The record that `out` already holds, which must be of the same split."""
    if not (out / "split.json").exists():
        if foreign := [name for name in ("split.csv", "bundle") if (out / name).exists()]:
            raise UserError(f"{out} already has a {foreign[0]} of its own. Give another --out.")
        return None
    old = read_record(out)

    def aspects(record: SplitRecord) -> dict[str, object]:
        pixels = {
            "test photographs": record.fingerprints.get("truth"),
            "training photographs, cameras or metadata": record.index_digest,
        }
        return {
            "protocol": (record.protocol.fingerprint, record.fold),
            "image size": record.downscale or (record.max_side,),
            "images, roles, cameras or conditions": record.table_digest,
            **(pixels if old.tests and new.tests else {}),
        }

    for aspect, value in aspects(old).items():
        if value != aspects(new)[aspect]:
            raise UserError(
                f"{out} holds a split of {old.scene_name} by {old.protocol.name} that differs in "
                f"its {aspect}. Give another --out, or delete that folder."
            )
    return old
