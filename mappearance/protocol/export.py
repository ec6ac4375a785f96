"""A bundle in the formats that other programs read. Needs no more than `mappear train` does."""

import shutil
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from mappearance.bundle import Bundle, read_bundle
from mappearance.camera import OPENGL_FLIP, Camera
from mappearance.errors import UserError
from mappearance.files import atomic, write_json, write_text

COLMAP_PINHOLE = 1
PLY_HEADER = """ply
format binary_little_endian 1.0
element vertex {count}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
end_header
"""

Points = tuple[np.ndarray, np.ndarray]


def write_formats(bundle_path: str | Path, out: str | Path) -> None:
    """The models at the top hold the training views alone, for programs that train on all."""
    bundle, out = read_bundle(Path(bundle_path)), Path(out)
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty. Give a new folder for the exported bundle.")
    train = {f"{number:06}.png": view.camera for number, view in enumerate(bundle.train)}
    queries = {f"{query.id}.png": query.camera for query in bundle.queries}
    points = bundle.points()
    with atomic(out) as root:
        masked = _copy_images(bundle, list(train), root)
        _write_colmap(root / "sparse" / "0", train, points)
        _write_ply(root / "points.ply", points)
        names = [f"images/{name}" for name in train]
        write_json(
            root / "transforms.json",
            _transforms(train, masked)
            | {"ply_file_path": "points.ply", "train_filenames": names}
            # nerfstudio would keep a tenth of the images back unless it is given these lists.
            | {"val_filenames": names[:1], "test_filenames": names[:1]},
        )
        _write_colmap(root / "queries" / "sparse" / "0", queries, points)
        write_json(root / "queries" / "transforms.json", _transforms(queries, masked=False))
        _write_nerfbaselines(root, train, queries, points, masked)


def _copy_images(bundle: Bundle, names: Sequence[str], root: Path) -> bool:
    """Other programs want a mask for every image or for none; says which it is."""
    masked = any(view.mask_path for view in bundle.train)
    (root / "images").mkdir(parents=True)
    for name, view in zip(names, bundle.train, strict=True):
        shutil.copyfile(view.image_path, root / "images" / name)
        if masked:
            _write_mask(root / "masks" / name, view.camera, view.mask())
    return masked


def _write_mask(path: Path, camera: Camera, mask: np.ndarray | None) -> None:
    path.parent.mkdir(exist_ok=True)
    mask = np.ones((camera.height, camera.width), bool) if mask is None else mask
    Image.fromarray(mask).convert("L").save(path)


def _write_nerfbaselines(
    root: Path, train: dict[str, Camera], queries: dict[str, Camera], points: Points, masked: bool
) -> None:
    """nerfbaselines renders only views that have a file, so each query gets a black one."""
    for name, camera in queries.items():
        Image.new("RGB", (camera.width, camera.height)).save(root / "images" / name)
        if masked:
            _write_mask(root / "masks" / name, camera, None)
    _write_colmap(root / "nerfbaselines", train | queries, points)
    for split, names in (("train", train), ("test", queries)):
        write_text(root / f"{split}_list.txt", "".join(f"{name}\n" for name in names))
    options = {"colmap_path": "nerfbaselines"}
    write_json(root / "nb-info.json", {"loader": "colmap", "loader_kwargs": options})


def _write_colmap(folder: Path, views: dict[str, Camera], points: Points) -> None:
    """COLMAP's binary model, which more programs read than its text."""
    lenses: dict[bytes, int] = {}
    images = []
    for number, (name, view) in enumerate(views.items(), 1):
        numbers = view.width, view.height, view.fx, view.fy, view.cx, view.cy
        lens = lenses.setdefault(struct.pack("<iQQ4d", COLMAP_PINHOLE, *numbers), len(lenses) + 1)
        rotation = Rotation.from_matrix(view.world_to_camera[:3, :3]).as_quat()[[3, 0, 1, 2]]
        pose = struct.pack("<I7dI", number, *rotation, *view.world_to_camera[:3, 3], lens)
        images.append(pose + name.encode() + b"\0" + struct.pack("<Q", 0))
    cloud = np.zeros(len(points[0]), "<u8, (3,)<f8, (3,)u1, <f8, <u8")  # error and track stay 0
    cloud["f0"], cloud["f1"], cloud["f2"] = np.arange(len(cloud)) + 1, *points
    files = {
        "cameras": (len(lenses), b"".join(struct.pack("<I", n) + b for b, n in lenses.items())),
        "images": (len(images), b"".join(images)),
        "points3D": (len(cloud), cloud.tobytes()),
    }
    folder.mkdir(parents=True)
    for name, (count, records) in files.items():
        (folder / f"{name}.bin").write_bytes(struct.pack("<Q", count) + records)


def _write_ply(path: Path, points: Points) -> None:
    vertices = np.zeros(len(points[0]), "(3,)<f4, (3,)u1")
    vertices["f0"], vertices["f1"] = points
    path.write_bytes(PLY_HEADER.format(count=len(vertices)).encode() + vertices.tobytes())


def _transforms(views: dict[str, Camera], masked: bool) -> dict[str, Any]:
    frames = [
        {
            "file_path": f"images/{name}",
            "w": view.width,
            "h": view.height,
            "fl_x": view.fx,
            "fl_y": view.fy,
            "cx": view.cx,
            "cy": view.cy,
            "transform_matrix": (np.linalg.inv(view.world_to_camera) @ OPENGL_FLIP).tolist(),
        }
        | ({"mask_path": f"masks/{name}"} if masked else {})
        for name, view in views.items()
    ]
    return {"camera_model": "OPENCV", "frames": frames}
