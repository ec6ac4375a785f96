"""Refining a solved model: bundle adjustment, and placing its points again."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
import pycolmap

SLACK_PIXELS, FITTING_PIXELS = 0.5, 3.0
NARROWEST_DEG = 1.0
FEWEST_POINTS = 5


def adjust(
    model: pycolmap.Reconstruction,
    threads: int,
    priors: Sequence[pycolmap.PosePrior] = (),
    slack: float = SLACK_PIXELS,
) -> None:
    """Its loss lets a match go that is much more than `slack` pixels out."""
    options = pycolmap.BundleAdjustmentOptions(print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = slack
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


def triangulate(
    model: pycolmap.Reconstruction, cache: pycolmap.DatabaseCache, degrees: float
) -> None:
    """Make the points afresh, from rays that meet to within this angle."""
    for point_id in model.point3D_ids():
        model.delete_point3D(point_id)
    pixels = np.radians(degrees) * min(camera.focal_length for camera in model.cameras.values())
    options = pycolmap.IncrementalTriangulatorOptions(
        ignore_two_view_tracks=False,  # they may be all that holds a walk together past a tree
        create_max_angle_error=degrees,
        continue_max_angle_error=degrees,
        merge_max_reproj_error=pixels,
        complete_max_reproj_error=pixels,
        random_seed=0,
    )
    mapper = pycolmap.IncrementalMapper(cache)
    mapper.begin_reconstruction(model)
    for image_id in model.reg_image_ids():
        mapper.triangulate_image(options, image_id)
    mapper.complete_and_merge_tracks(options)
    mapper.end_reconstruction(discard=False)


def prune(model: pycolmap.Reconstruction) -> None:
    """Drop the observations that do not fit, and then the images that too few hold."""
    observations = pycolmap.ObservationManager(model)
    observations.filter_all_points3D(FITTING_PIXELS, NARROWEST_DEG)
    for image in map(model.image, model.reg_image_ids()):
        # Points that only one other image sees leave this one free to slide towards it.
        tracks = [model.point3D(p.point3D_id).track for p in image.get_observation_points2D()]
        if sum(track.length() > 2 for track in tracks) < FEWEST_POINTS:
            observations.deregister_frame(image.frame_id)
