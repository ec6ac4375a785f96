"""What can be checked of the CUDA path without a GPU. The tests that need one skip elsewhere."""

import sys
import types

import gsplat.rendering
import pytest
import torch
from gsplat.cuda import _wrapper

from mappearance.errors import UserError
from mappearance.kernels import devices, rasteriser
from mappearance.kernels.hash_encoding import HashEncoding
from mappearance.kernels.selection import Everything, select_all
from mappearance.kernels.viewpoint import Viewpoint
from mappearance.methods.optimiser import Optimiser
from mappearance.methods.photographs import Photograph
from mappearance.methods.trainer import learning_rates
from tests.kernels import reference
from tests.methods.baselines import baseline


@pytest.fixture
def gsplat_on_torch(monkeypatch):
    """gsplat's own Python, which checks every argument, with torch in place of its kernels."""
    state = {}

    def project(means, covars, quats, scales, viewmats, intrinsics, width, height, **_):
        if means.is_meta:
            centres, depths, conics = means[:, :2] + quats[:, :2], means[:, 2], scales
        else:
            lens = viewmats[0], intrinsics[0], width, height
            centres, depths, conics = reference.project(means, quats, scales, *lens)
        state["depths"] = depths
        return torch.ones_like(centres)[None].int(), centres[None], depths[None], conics[None], None

    def blend(centres, conics, colours, opacities, width, height, *_, absgrad, **__):
        splats = centres[0], state["depths"], conics[0], opacities[0], colours[0]
        image, alpha, offsets = reference.blend(*splats, width, height)
        if absgrad and offsets.requires_grad:
            offsets.register_hook(lambda g: setattr(centres, "absgrad", g.abs().sum((1, 2))[None]))
        return image.permute(1, 2, 0)[None], alpha[None, ..., None]

    def adam(value, gradient, first, second, valid, rate, beta1, beta2, epsilon):
        assert all(
            t.is_contiguous() and t.shape == value.shape for t in (gradient, first, second, valid)
        )
        first.copy_(torch.where(valid, first.lerp(gradient, 1 - beta1), first))
        second.copy_(torch.where(valid, second.lerp(gradient * gradient, 1 - beta2), second))
        value -= valid * rate * first / (second.sqrt() + epsilon)

    monkeypatch.setattr(gsplat.rendering, "fully_fused_projection", project)
    monkeypatch.setattr(gsplat.rendering, "isect_tiles", lambda *_, **__: (None, None, None))
    monkeypatch.setattr(gsplat.rendering, "isect_offset_encode", lambda *_: torch.zeros(1, 3, 3))
    monkeypatch.setattr(gsplat.rendering, "rasterize_to_pixels", blend)
    monkeypatch.setattr(_wrapper, "_make_lazy_cuda_func", {"adam": adam}.get)


def test_the_call_to_gsplat_means_what_our_kernels_do(gsplat_on_torch):
    gaussians, colours, camera = reference.random_scene(0, size=(45, 37))
    results = []
    for backend in (rasteriser.with_gsplat, rasteriser.with_numba):
        means = gaussians.means.clone().requires_grad_()
        view = Viewpoint(camera, "cpu")
        image, alpha, screen_gradient = backend(gaussians._replace(means=means), colours, view)
        image.sum().backward()
        results.append((image, alpha, means.grad, screen_gradient()))
    for theirs, ours in zip(*results, strict=True):
        assert (theirs - ours).norm() < 2e-3 * ours.norm()


def test_the_call_to_gsplats_adam_updates_in_place(gsplat_on_torch):
    gradient = torch.randn(32, 3, generator=torch.Generator().manual_seed(0)).relu().T
    tables = torch.ones(2, 3, 32)
    for table, selection in zip(tables, (Everything(), select_all(tables[0])), strict=True):
        selection.adam(table, torch.zeros(2, 3, 32), gradient, 0.1)
    torch.testing.assert_close(*tables)


@pytest.mark.parametrize(
    "name", ["splat-none", "splat-metadata", "splat-relight", "hashgrid-metadata"]
)
def test_a_step_keeps_to_its_device_and_reads_nothing_back(
    name, bundle, gsplat_on_torch, tmp_path, monkeypatch
):
    """Tensors on the meta device hold no values, and refuse to mix with the CPU's."""
    method, meta = baseline(name, tmp_path, steps=1000), torch.device("meta")
    model = method.representation(bundle, method.settings, meta).to(meta)
    generator = torch.Generator
    monkeypatch.setattr(torch, "Generator", lambda _: generator())
    optimiser = Optimiser(learning_rates(model))
    pixels = torch.empty(3, 36, 48, dtype=torch.uint8, device=meta)
    for view in (0, len(bundle.train) // 2, len(bundle.train) - 1):
        photographs = [Photograph(view, pixels, pixels[0] > 0)] * model.views_per_step
        assert model.learn(photographs, step=1, seed=0).is_meta
        optimiser.step(1.0)


def test_tinycudann_is_given_our_table(monkeypatch):
    class Encoding(torch.nn.Module):
        def __init__(self, n_input_dims, encoding_config, seed=1337, dtype=None):
            super().__init__()
            assert (n_input_dims, encoding_config["otype"], dtype) == (3, "HashGrid", torch.float32)
            self.params = torch.nn.Parameter(torch.zeros(encoding.size))

        def forward(self, points):
            return encoding.with_torch(points, self.params)

    module = types.ModuleType("tinycudann")
    module.Encoding, module.__spec__ = Encoding, types.SimpleNamespace()
    monkeypatch.setitem(sys.modules, "tinycudann", module)
    encoding = HashEncoding(2, 2.0, 12)
    points, table = torch.rand(5, 3), torch.rand(encoding.size, requires_grad=True)
    encoded = encoding._on_cuda(points, table)
    encoded.sum().backward()
    torch.testing.assert_close(encoded, encoding(points, table))
    assert table.grad.any()


def test_gsplat_without_a_compiler_stops_with_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("MAPPEAR_CACHE", str(tmp_path))
    monkeypatch.setitem(sys.modules, "gsplat.cuda._backend", types.SimpleNamespace(_C=None))
    with pytest.raises(UserError, match=r"nvcc.*CUDA_HOME.*--device cpu"):
        devices.prepare_gsplat()
