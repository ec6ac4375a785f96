"""The campus in the package: what is promised of it, checked against the plan of seed 0."""

import json

import numpy as np
import pandas as pd
import pycolmap
import pytest
from scipy.spatial import KDTree

from mappearance.conditions.labels import elevation_of
from mappearance.files import PACKAGE
from mappearance.synth.capture import Shot
from mappearance.synth.routes import routes
from mappearance.synth.schedule import schedule
from mappearance.synth.sfm import write_model
from mappearance.synth.site import plan_site

CAMPUS = PACKAGE / "campus"
SITE = plan_site(0)


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(CAMPUS / "metadata.csv", index_col="image")


@pytest.fixture(scope="module")
def model():
    return pycolmap.Reconstruction(CAMPUS / "sparse" / "0")


@pytest.fixture(scope="module")
def centres(table, model):
    by_name = {image.name: image.projection_center() for image in model.images.values()}
    return np.array([by_name[name] for name in table.index])


def test_it_is_small_complete_and_labelled_synthetic(table, model):
    assert sum(path.stat().st_size for path in CAMPUS.rglob("*") if path.is_file()) <= 12e6
    assert json.loads((CAMPUS / "scene.json").read_text())["synthetic"] is True
    assert len(table) == model.num_reg_images() == 576
    assert all((CAMPUS / "images" / name).is_file() for name in table.index)
    assert set(table.session) == {session.date for session in schedule(SITE)}


def test_every_session_has_both_cameras_at_every_elevation_and_poses_of_its_own(table, centres):
    assert len(pd.crosstab(table.session, table.device).drop_duplicates()) == 1
    assert pd.crosstab(table.session, table.height.map(elevation_of)).gt(0).sum(axis=1).eq(3).all()
    assert KDTree(centres).query(centres, 2)[0][:, 1].min() > 0.01


def test_gps_is_within_a_metre_or_two_of_the_true_positions(table, centres):
    fixes = np.column_stack([table.latitude, table.longitude, table.height])
    local = pycolmap.GPSTransform().ellipsoid_to_enu(fixes, SITE.latitude, SITE.longitude, 0)
    errors = np.linalg.norm((np.array(local) - centres)[:, :2], axis=1)
    assert 1 < errors.mean() < 2
    assert errors.max() < 6


def test_the_points_lie_on_the_true_ground_and_walls(model):
    points = np.array([point.xyz for point in model.points3D.values()]) @ SITE.to_world
    to_walls = np.min([building.distance(points[:, :2]) for building in SITE.buildings], axis=0)
    assert len(points) > 5000
    assert np.mean(np.minimum(np.abs(points[:, 2]), to_walls) < 0.5) > 0.8
    assert model.compute_mean_reprojection_error() < 0.5


def test_triangulation_keeps_the_poses_and_only_the_keypoints_it_uses(table, model, tmp_path):
    devices = {route.device.name: route.device for route in routes(SITE, "any")}
    views = table[(table.weather == "cloudy") & table.sequence.str.endswith("walk_hall")][-18:]
    shots = []
    for name, row in views.iterrows():
        pose = model.find_image_with_name(name).cam_from_world().inverse().matrix()
        shots.append(Shot(name, devices[row.device], np.vstack([pose, (0, 0, 0, 1)]), dict(row)))
    assert write_model(CAMPUS / "images", shots, (256, 192), tmp_path / "0") > 20
    again = pycolmap.Reconstruction(tmp_path / "0")
    for shot in shots:
        image = again.find_image_with_name(shot.name)
        assert np.allclose(image.projection_center(), shot.world_from_camera[:3, 3])
        assert image.num_points2D() == image.num_points3D
