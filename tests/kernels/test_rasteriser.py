import numba
import numpy as np
import pytest
import torch

from mappearance.kernels.cpu import project
from mappearance.kernels.rasteriser import Gaussians, rasterise
from mappearance.kernels.selection import select
from mappearance.kernels.viewpoint import Viewpoint
from tests.kernels import reference

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def leaves(gaussians, colours, **target):
    return [table.to(**target).clone().requires_grad_() for table in (*gaussians, colours)]


def relative_error(found, expected):
    return ((found.cpu() - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("seed", "channels"), [(0, 3), (1, 1), (2, 7), (3, 3), (4, 4)])
def test_images_and_every_gradient_match_the_reference(device, seed, channels):
    gaussians, colours, camera = reference.random_scene(seed, channels=channels)
    ours, plain = leaves(gaussians, colours, device=device), leaves(gaussians, colours, dtype=float)
    raster = rasterise(Gaussians(*ours[:4]), ours[4], Viewpoint(camera, device), depth=True)
    *expected, offsets = reference.rasterise(Gaussians(*plain[:4]), plain[4], camera)
    offsets.retain_grad()
    random = torch.Generator().manual_seed(seed)
    pulls = [torch.randn(each.shape, generator=random) for each in expected]
    found = raster.image, raster.alpha, raster.depth
    torch.autograd.backward(found, [pull.to(device) for pull in pulls])
    torch.autograd.backward(expected, [pull.double() for pull in pulls])

    for image, truth in zip(found, expected, strict=True):
        assert relative_error(image, truth) < 1e-4
    for leaf, truth in zip(ours, plain, strict=True):
        assert relative_error(leaf.grad, truth.grad) < 1e-3
    assert relative_error(raster.screen_gradient(), offsets.grad.abs().sum(dim=(1, 2)).T) < 1e-3


def test_projection_matches_gsplat():
    gaussians, _, camera = reference.random_scene(5, count=160)
    view = Viewpoint(camera, "cpu")
    tables = [table.contiguous().numpy() for table in (*gaussians[:3], gaussians.opacities.log())]
    screen = torch.from_numpy(project.project(*tables, *view.arrays))
    shape = [table.T.double() for table in gaussians[:3]]
    centres, depths, conics = reference.project(
        *shape, view.pose.double(), view.intrinsics.double(), camera.width, camera.height
    )
    shown = screen[project.REACH] > 0
    assert shown.sum() > 50
    expected = torch.cat([centres, conics, depths[:, None]], dim=1)[shown]
    found = screen[[0, 1, 2, 3, 4, project.DEPTH]].T[shown]
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("count", [0, 1, 16])
def test_a_view_of_nothing_is_black(count):
    gaussians, colours, camera = reference.random_scene(0, count=count)
    colours.requires_grad_()
    clear = gaussians._replace(opacities=torch.zeros(count))
    raster = rasterise(clear, colours, Viewpoint(camera, "cpu"))
    raster.image.sum().backward()
    assert not raster.image.any()
    assert not raster.alpha.any()
    assert not colours.grad.any()


@pytest.mark.parametrize("poison", [float("nan"), float("inf"), 1e30])
@pytest.mark.parametrize("table", range(3))
def test_a_broken_splat_spoils_no_memory(poison, table):
    gaussians, colours, camera = reference.random_scene(0)
    gaussians[table][0, ::3] = poison
    assert rasterise(gaussians, colours, Viewpoint(camera, "cpu")).alpha.max() <= 1.0001


@pytest.mark.parametrize("seed", range(5))
def test_culling_changes_no_pixel(seed):
    gaussians, colours, camera = reference.random_scene(seed, count=1600)
    view = Viewpoint(camera, "cpu")
    order = (view.pose[0, :3] @ gaussians.means).argsort()
    means, quats, scales, opacities = (table[..., order].contiguous() for table in gaussians)
    means += 2 * view.pose[0, :3, None]
    scales /= 10
    chosen = select(means, scales.log(), view)
    *kept, kept_opacities, kept_colours = map(
        chosen.fetch, (means, quats, scales, opacities[None], colours)
    )
    assert 0 < kept_colours.shape[1] < 1600
    whole = rasterise(Gaussians(means, quats, scales, opacities), colours, view)
    culled = rasterise(Gaussians(*kept, kept_opacities[0]), kept_colours, view)
    assert torch.equal(whole.image, culled.image)


def test_gradients_do_not_depend_on_the_number_of_threads():
    gaussians, colours, camera = reference.random_scene(0)
    gradients = []
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        tables = leaves(gaussians, colours, device="cpu")
        rasterise(
            Gaussians(*tables[:4]), tables[4], Viewpoint(camera, "cpu")
        ).image.sum().backward()
        gradients.append(torch.cat([table.grad.flatten() for table in tables]))
    assert torch.equal(*gradients)
