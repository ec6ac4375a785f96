"""Refining a solved model: bundle adjustment, and placing its points again."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
import pycolmap

FITTING_PIXELS = 2.0


def adjust(
    model: pycolmap.Reconstruction,
    threads: int,
    priors: Sequence[pycolmap.PosePrior] = (),
    *,
    rough: bool = False,
) -> None:
    """Its loss lets the remaining false matches go. A `rough` one reaches further for true ones."""
    options = pycolmap.BundleAdjustmentOptions(
        print_summary=False, refine_focal_length=not rough, refine_extra_params=not rough
    )
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 10 if rough else 0.5
    solver = options.ceres.solver_options
    solver.num_threads, solver.max_num_iterations, solver.function_tolerance = threads, 30, 1e-5
    config = pycolmap.BundleAdjustmentConfig()
    for image_id in model.reg_image_ids():
        config.add_image(image_id)
    if priors:
        belief = pycolmap.PosePriorBundleAdjustmentOptions()
        belief.ceres.prior_position_loss_function_type = pycolmap.LossFunctionType.CAUCHY
        belief.alignment_ransac.random_seed = 0
        adjuster = pycolmap.create_pose_prior_bundle_adjuster(
            options, belief, config, priors, model
        )
    else:
        config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
        adjuster = pycolmap.create_default_bundle_adjuster(options, config, model)
    adjuster.solve()
    model.update_point_3d_errors()


def without(model: pycolmap.Reconstruction, image_ids: Iterable[int]) -> pycolmap.Reconstruction:
    rest = copy.deepcopy(model)
    for image_id in image_ids:
        rest.deregister_frame(rest.images[image_id].frame_id)
    return rest


def retriangulate(model: pycolmap.Reconstruction, image_ids: Iterable[int]) -> None:
    """Move each point that these images see to where its rays now come closest."""
    seen = {p.point3D_id for i in image_ids for p in model.images[i].get_observation_points2D()}
    for point in map(model.point3D, seen):
        across, centres = [], []
        for element in point.track.elements:
            image = model.images[element.image_id]
            camera = model.cameras[image.camera_id]
            if (on_plane := camera.cam_from_img(image.points2D[element.point2D_idx].xy)) is None:
                continue
            ray = np.append(on_plane, 1)
            ray = image.cam_from_world().rotation.inverse() * (ray / np.linalg.norm(ray))
            across.append(np.eye(3) - np.outer(ray, ray))
            centres.append(across[-1] @ image.projection_center())
        if across:
            point.xyz = np.linalg.lstsq(np.concatenate(across), np.concatenate(centres))[0]


def fitting_points(model: pycolmap.Reconstruction, image_id: int) -> set[int]:
    """The points that project close to where this image saw them."""
    if not model.exists_image(image_id):  # a model that was stored has lost those without a pose
        return set()
    image = model.images[image_id]
    return {
        seen.point3D_id
        for seen in image.get_observation_points2D()
        if (pixel := image.project_point(model.point3D(seen.point3D_id).xyz)) is not None
        and np.linalg.norm(pixel - seen.xy) < FITTING_PIXELS
    }
