import dataclasses

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from mappearance.camera import Camera
from mappearance.kernels.rasteriser import Gaussians
from mappearance.methods import compass
from mappearance.methods.splat.shadows import sunlight_reaching


def sheet(half_width, height):
    side = torch.arange(-half_width, half_width + 0.01, 0.05)
    return torch.cartesian_prod(side, side, torch.tensor([height])).T


@pytest.mark.parametrize("sun", [(0, 0, 1), (1, 0, 1), (-1, 2, 2)])
def test_a_roof_shades_the_ground_away_from_the_sun_and_the_ground_not_itself(sun):
    ground, roof = sheet(2.0, 0.0), sheet(0.5, 1.0)
    means = torch.cat([ground, roof], dim=1)
    ones = torch.ones(means.shape[1])
    quats, scales = torch.tensor([1.0, 0, 0, 0]), torch.tensor([0.05, 0.05, 0.005])
    gaussians = Gaussians(means, quats[:, None] * ones, scales[:, None] * ones, 0.9 * ones)
    direction = np.array(sun) / np.linalg.norm(sun)
    light = sunlight_reaching(gaussians, direction, direction[2])
    centre = -torch.tensor(sun[:2]) / sun[2]
    from_centre = (ground[:2] - centre[:, None]).abs().amax(dim=0)
    on_ground, on_roof = light.split([ground.shape[1], roof.shape[1]])
    assert on_ground[from_centre < 0.4].max() < 0.05
    assert on_ground[from_centre > 0.8].min() > 0.9
    assert on_roof.min() > 0.9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spread", [(40, 40, 30), (40, 0, 0)], ids=["site", "street"])
def test_noisy_gps_gives_north_and_up(seed, spread, bundle):
    random = np.random.default_rng(seed)
    truth, views = Rotation.random(rng=random).as_matrix(), []
    for place in random.normal(size=(80, 3)) * spread:
        pose = np.eye(4)
        pose[:3, 3] = -0.1 * truth @ place
        east, north, height = place + random.normal(size=3)
        gps = {"latitude": 60 + north / 111_400, "longitude": 179.9999 + east / 55_800}
        camera = Camera(8, 8, 8, 8, 4, 4, pose)
        views.append(
            dataclasses.replace(bundle.train[0], camera=camera, metadata=gps | {"height": height})
        )
    found = compass.from_gps(dataclasses.replace(bundle, train=tuple(views)), truth[:, 2])
    assert np.degrees(Rotation.from_matrix(found @ truth.T).magnitude()) < 2


def test_a_clip_with_one_place_does_not_outvote_the_fixes(bundle):
    def view_at(place, fix):
        pose = np.eye(4)
        pose[:3, 3] = -place
        gps = {"latitude": fix[1] / 110_574, "longitude": fix[0] / 111_320, "height": place[2]}
        camera = Camera(8, 8, 8, 8, 4, 4, pose)
        return dataclasses.replace(bundle.train[0], camera=camera, metadata=gps)

    flight, walk = np.random.default_rng(0).normal(0, 30, (2, 60, 3))
    views = [view_at(place, place) for place in flight] + [view_at(at, walk[0]) for at in walk]
    found = compass.from_gps(dataclasses.replace(bundle, train=tuple(views)), np.array([0, 0, 1]))
    assert np.degrees(Rotation.from_matrix(found).magnitude()) < 2


def test_one_place_for_every_image_gives_no_north(bundle):
    place = {"latitude": 40.0, "longitude": -76.0}
    views = tuple(dataclasses.replace(view, metadata=place) for view in bundle.train)
    assert compass.from_gps(dataclasses.replace(bundle, train=views), np.array([0, 0, 1])) is None
