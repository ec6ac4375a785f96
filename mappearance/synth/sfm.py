"""A COLMAP model with the true poses, and points that are triangulated from the pictures alone."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pycolmap
from scipy.spatial import KDTree

from mappearance.synth.capture import Shot

NEIGHBOURS = 10
MAX_ERROR = 1.5  # pixels


def write_model(images: Path, shots: list[Shot], size: tuple[int, int], out: Path) -> int:
    """Write the model to `out` and return its number of points."""
    posed = _posed(shots, size)
    with tempfile.TemporaryDirectory() as folder, _quiet():
        scratch = Path(folder)
        database, pairs = scratch / "features.db", scratch / "pairs.txt"
        _register(posed, database)
        names = [shot.name for shot in shots]
        pycolmap.extract_features(database, images, names, device=pycolmap.Device.cpu)
        pairs.write_text("".join(f"{a} {b}\n" for a, b in neighbour_pairs(shots)))
        pycolmap.match_image_pairs(
            database,
            pairing_options=pycolmap.ImportedPairingOptions(match_list_path=pairs),
            verification_options=pycolmap.TwoViewGeometryOptions(
                ransac={"max_error": MAX_ERROR, "random_seed": 0, "max_num_trials": 1000}
            ),
            device=pycolmap.Device.cpu,
        )
        options = pycolmap.IncrementalPipelineOptions(
            random_seed=0,
            mapper={"filter_max_reproj_error": MAX_ERROR},
            ba_global_max_refinements=1,
        )
        solved = pycolmap.triangulate_points(posed, database, images, scratch, options=options)
    model = _with_tracks(_posed(shots, size), solved)
    out.mkdir(parents=True)
    model.write(out)
    return model.num_points3D()


def neighbour_pairs(shots: list[Shot]) -> list[tuple[str, str]]:
    """Each view with those that stand and look most alike, and are exposed for similar light."""
    poses = np.array([shot.world_from_camera for shot in shots])
    centres, forward = poses[:, :3, 3], poses[:, :3, 2]
    reach = 15 + centres[:, 2:]  # roughly how far away a camera's subject is
    light = np.log10(np.array([[shot.metadata["exposure"]] for shot in shots], dtype=float))
    features = np.hstack([centres / reach, np.log(reach), forward, 0.06 * light])
    ranks = range(2, min(NEIGHBOURS + 1, len(shots)) + 1)
    nearest = KDTree(features).query(features, ranks)[1]
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(nearest) for b in row}
    return [(shots[a].name, shots[b].name) for a, b in sorted(pairs)]


def _posed(shots: list[Shot], size: tuple[int, int]) -> pycolmap.Reconstruction:
    model = pycolmap.Reconstruction()
    devices = list(dict.fromkeys(shot.device for shot in shots))
    for camera_id, device in enumerate(devices, 1):
        focal = device.focal_length(size[0])
        camera = pycolmap.Camera.create_from_model_name(camera_id, "PINHOLE", focal, *size)
        model.add_camera_with_trivial_rig(camera)
    for image_id, shot in enumerate(shots, 1):
        camera_id = devices.index(shot.device) + 1
        image = pycolmap.Image(name=shot.name, camera_id=camera_id, image_id=image_id)
        pose = pycolmap.Rigid3d(shot.world_from_camera[:3]).inverse()
        model.add_image_with_trivial_frame(image, pose)
    return model


def _register(model: pycolmap.Reconstruction, path: Path) -> None:
    """Enter the model's cameras and images in a new database, so that the two share their ids."""
    with pycolmap.Database.open(path) as database:
        for camera in model.cameras.values():
            database.write_camera(camera, use_camera_id=True)
        for rig in model.rigs.values():
            database.write_rig(rig, use_rig_id=True)
        for frame in model.frames.values():
            database.write_frame(frame, use_frame_id=True)
        for image in model.images.values():
            database.write_image(image, use_image_id=True)


def _with_tracks(
    model: pycolmap.Reconstruction, solved: pycolmap.Reconstruction
) -> pycolmap.Reconstruction:
    """Copy the points over, with only those keypoints that observe one."""
    keypoints: dict[int, list[pycolmap.Point2D]] = {image_id: [] for image_id in model.images}
    points = []
    for _, point in sorted(solved.points3D.items()):
        track = pycolmap.Track()
        for element in point.track.elements:
            kept = keypoints[element.image_id]
            track.add_element(element.image_id, len(kept))
            seen = solved.image(element.image_id).point2D(element.point2D_idx)
            kept.append(pycolmap.Point2D(seen.xy))
        points.append((point.xyz, track, point.color))
    for image_id, kept in keypoints.items():
        model.image(image_id).points2D = pycolmap.Point2DList(kept)
    for arguments in points:
        model.add_point3D(*arguments)
    model.update_point_3d_errors()
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    level, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, 2
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = level
