import dataclasses

import numpy as np
import pytest
import torch
from PIL import Image

from mappearance.errors import UserError
from mappearance.methods import checkpoint, photographs
from tests.methods.baselines import baseline

KINDS = ["splat-metadata", "splat-relight", "hashgrid-metadata"]


def renders(method, bundle):
    return np.array([method.render(query) for query in bundle.queries[:4]])


def trained(bundle, *args, **options):
    method = baseline(*args, **options)
    method.train(bundle)
    return method


def psnr_by_role(method, frozen, bundle):
    truth = frozen.truth()
    table = frozen.table[frozen.table.role.isin(["heldout", "control"])].set_index("query")
    for query in bundle.queries:
        error = np.mean((method.render(query) - truth[query.id].pixels() / 255) ** 2)
        table.loc[query.id, "psnr"] = -10 * np.log10(error)
    return table.groupby("role").psnr.mean()


@pytest.mark.parametrize("name", KINDS)
def test_conditioning_beats_none(name, frozen, bundle, tmp_path):
    plain = trained(bundle, name.split("-")[0] + "-none", tmp_path / "none", steps=150)
    conditioned = trained(bundle, name, tmp_path / "conditioned", steps=150)
    gain = psnr_by_role(conditioned, frozen, bundle) - psnr_by_role(plain, frozen, bundle)
    assert gain.min() > 3


@pytest.mark.parametrize("name", KINDS)
def test_a_run_resumed_across_densification_is_identical(name, bundle, tmp_path, monkeypatch):
    whole = renders(trained(bundle, name, tmp_path / "whole", steps=20), bundle)
    save = checkpoint.save

    def save_and_stop_at_ten(path, tensors, step):
        save(path, tensors, step)
        if step == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "save", save_and_stop_at_ten)
    with pytest.raises(KeyboardInterrupt):
        trained(bundle, name, tmp_path / "halves", "checkpoint_seconds=0", steps=20)
    with pytest.raises(UserError, match="unfinished"):
        baseline(name, tmp_path / "halves", steps=20).load(bundle)
    resumed = trained(bundle, name, tmp_path / "halves", steps=20)
    reopened = baseline(name, tmp_path / "halves", steps=20)
    reopened.load(bundle)
    assert np.array_equal(renders(resumed, bundle), whole)
    assert np.array_equal(renders(reopened, bundle), whole)


def test_another_seed_gives_other_renders(bundle, tmp_path):
    first, second = (trained(bundle, "splat-none", tmp_path / str(s), seed=s) for s in (0, 1))
    assert not np.array_equal(renders(first, bundle), renders(second, bundle))


def test_densification_fills_the_budget_and_no_more(bundle, tmp_path):
    start = len(trained(bundle, "splat-none", tmp_path / "a", steps=1).model.splats)
    end = len(trained(bundle, "splat-none", tmp_path / "b", steps=80).model.splats)
    assert start <= 1500 < 2900 < end <= 3000


def test_streamed_photographs_train_the_same_model(bundle, tmp_path, monkeypatch):
    kept = renders(trained(bundle, "splat-mean", tmp_path / "kept"), bundle)
    monkeypatch.setattr(photographs, "HOST_BYTES", 20_000)
    assert len(photographs.Photographs(bundle.train, torch.device("cpu")).kept) == 3
    assert np.array_equal(renders(trained(bundle, "splat-mean", tmp_path / "read"), bundle), kept)


@pytest.mark.parametrize("name", ["splat-metadata", "hashgrid-metadata"])
def test_masked_pixels_teach_nothing(name, bundle, tmp_path):
    mask = np.ones((36, 48), bool)
    mask[5:20, 10:30] = False
    Image.fromarray(mask).save(tmp_path / "mask.png")
    results = []
    for paint in (0, 255):
        views = []
        for index, view in enumerate(bundle.train[:8]):
            path = tmp_path / f"{paint}-{index}.png"
            Image.fromarray(np.where(mask[..., None], view.pixels(), paint)).save(path)
            views.append(
                dataclasses.replace(view, image_path=path, mask_path=tmp_path / "mask.png")
            )
        painted = dataclasses.replace(bundle, train=tuple(views))
        results.append(renders(trained(painted, name, tmp_path / str(paint), steps=10), bundle))
    assert np.array_equal(*results)


def test_a_diverged_loss_stops_and_leaves_no_checkpoint(bundle, tmp_path):
    with pytest.raises(UserError, match="diverged"):
        trained(bundle, "splat-metadata", tmp_path, "learning_rate=1.0e+38")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda _: b"\x80\x04junk"])
def test_a_damaged_checkpoint_is_named(damage, bundle, tmp_path):
    path = trained(bundle, "splat-none", tmp_path, steps=1).path
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=r"checkpoint\.safetensors"):
        trained(bundle, "splat-none", tmp_path, steps=1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_checkpoint_moves_between_devices(name, devices, bundle, tmp_path):
    first = trained(bundle, name, tmp_path, device=devices[0])
    second = baseline(name, tmp_path, device=devices[1])
    second.load(bundle)
    assert np.abs(renders(first, bundle) - renders(second, bundle)).mean() < 1e-3
