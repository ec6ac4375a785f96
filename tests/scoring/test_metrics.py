import math
import subprocess
import sys
from unittest import mock

import huggingface_hub
import lpips
import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

from mappearance.errors import UserError
from mappearance.scoring import measures, perceptual, winograd
from mappearance.scoring.metrics import Scorer, check_weights, fingerprints, parse_metrics


@pytest.fixture(scope="module")
def scorer():
    try:
        return Scorer()
    except UserError as error:
        pytest.skip(str(error))


def noise(seed, height=40, width=52):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def test_published_example_gives_the_known_values(scorer, real_data):
    truth, *renders = (
        np.array(Image.open(real_data / "formats/lpips" / f"ex_{name}.png").convert("RGB"))
        for name in ("ref", "p0", "p1")
    )
    known = [(18.0455, 0.43675, 0.5686), (13.8675, 0.29590, 0.4217)]
    for scores, values in zip(scorer.score(truth, None, renders), known, strict=True):
        assert list(scores.values()) == pytest.approx(values, abs=1e-4)


def test_psnr_has_a_fixed_range_and_drops_masked_pixels_from_the_denominator():
    dark = noise(0) // 10
    half = np.arange(52) < 26 * np.ones((40, 1))
    score = Scorer("psnr").score
    assert score(dark, None, [dark + 51])[0]["psnr"] == pytest.approx(-20 * math.log10(0.2))
    assert score(dark, half, [dark + 51])[0]["psnr"] == pytest.approx(-20 * math.log10(0.2))


def test_ssim_is_the_mean_over_whole_unmasked_windows():
    truth, render = noise(0), noise(0) // 2 + noise(1) // 2
    a, b = truth / 255, render / 255

    def blur(image):
        return gaussian_filter(image, (1.5, 1.5, 0), radius=(5, 5, 0))[5:-5, 5:-5]

    ma, mb = blur(a), blur(b)
    similarity = (2 * ma * mb + 1e-4) * (2 * (blur(a * b) - ma * mb) + 9e-4)
    similarity /= (ma**2 + mb**2 + 1e-4) * (blur(a * a + b * b) - ma**2 - mb**2 + 9e-4)
    left = np.arange(52) < 30 * np.ones((40, 1))
    for mask, expected in [(None, similarity), (left, similarity[:, :20])]:
        found = Scorer("ssim").score(truth, mask, [render])[0]["ssim"]
        assert found == pytest.approx(expected.mean(), abs=1e-5)


def test_masked_pixels_have_no_influence(scorer):
    mask = np.ones((40, 52), bool)
    mask[10:30, 30:] = False
    truth, render = noise(0), noise(1)
    other_truth, other_render = (np.where(mask[..., None], x, noise(2)) for x in (truth, render))
    assert scorer.score(truth, mask, [render]) == scorer.score(other_truth, mask, [other_render])


def test_masking_half_does_not_halve_lpips(scorer):
    truth, render = noise(0, 64, 128), noise(1, 64, 128)
    left = np.arange(128) < 64 * np.ones((64, 1))
    whole, half = (scorer.score(truth, mask, [render])[0]["lpips_vgg"] for mask in (None, left))
    assert half == pytest.approx(whole, rel=0.15)


def test_perfect_tiny_and_wholly_masked_images(scorer):
    def defined(truth, mask=None):
        return [
            m for m, v in scorer.score(truth, mask, [truth // 2])[0].items() if not math.isnan(v)
        ]

    perfect = scorer.score(noise(0), None, [noise(0)])[0]
    assert perfect == pytest.approx({"psnr": 100, "ssim": 1, "lpips_vgg": 0}, abs=1e-5)
    assert defined(noise(0, 1, 1)) == ["psnr"]
    assert defined(noise(0, 11, 40)) == ["psnr", "ssim"]
    assert defined(noise(0, 16, 16)) == ["psnr", "ssim", "lpips_vgg"]
    assert defined(noise(0), np.zeros((40, 52), bool)) == []


def test_a_render_of_another_size_or_type_is_refused():
    for render in (noise(0, 40, 51), noise(0) / 255):
        with pytest.raises(ValueError, match="uint8"):
            Scorer("psnr").score(noise(0), None, [render])


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@given(height=st.integers(1, 30), width=st.integers(1, 30))
def test_winograd_equals_direct_convolution(height, width):
    torch.manual_seed(0)
    direct, image = torch.nn.Conv2d(5, 7, 3, padding=1), torch.randn(1, 5, height, width)
    with torch.inference_mode(), mock.patch.object(winograd, "TILES_PER_BAND", 12):
        found = winograd.Winograd(direct)(image)
        torch.testing.assert_close(found, direct(image), rtol=0, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_alexnet_agrees_with_the_lpips_package(tmp_path, monkeypatch):
    """With a stand-in trunk, where torchvision keeps its download."""
    torch.manual_seed(0)
    reference = lpips.LPIPS(net="alex", pnet_rand=True, verbose=False)
    trunk = {f"features.{k.partition('.')[2]}": v for k, v in reference.net.state_dict().items()}
    (tmp_path / "checkpoints").mkdir()
    name = torchvision.models.AlexNet_Weights.IMAGENET1K_V1.url.rpartition("/")[2]
    torch.save(trunk, tmp_path / "checkpoints" / name)
    monkeypatch.setattr(torch.hub, "get_dir", lambda: tmp_path)
    pair = [torch.from_numpy(noise(seed)).permute(2, 0, 1)[None] / 255 for seed in (0, 1)]
    found = Scorer("lpips_alex").score(noise(0), None, [noise(1)])[0]["lpips_alex"]
    assert found == pytest.approx(reference(*pair, normalize=True).item(), abs=1e-5)


@pytest.mark.parametrize("metric", ["lpips_vgg", "lpips_alex"])
def test_weights_that_cannot_be_had_name_the_option(metric, tmp_path, monkeypatch):
    offline = mock.Mock(side_effect=OSError("no network"))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    monkeypatch.setattr(torch.hub, "get_dir", lambda: tmp_path)
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(UserError, match=f"{metric}.*--metrics"):
        check_weights(metric)


def test_cached_weights_need_no_network(scorer):
    with mock.patch("socket.socket.connect") as connect:
        check_weights("lpips_vgg")
    connect.assert_not_called()


def test_damaged_weights_are_never_used(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    monkeypatch.setattr(perceptual, "trunk_file", lambda _: tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=r"damaged.*--metrics"):
        perceptual.load_network("vgg")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_scores(scorer):
    mask = np.arange(52) < 30 * np.ones((40, 1))
    on_gpu = Scorer(device="cuda").score(noise(0), mask, [noise(0) // 2])
    assert on_gpu[0] == pytest.approx(scorer.score(noise(0), mask, [noise(0) // 2])[0], abs=1e-4)


def test_metrics_as_people_type_them():
    assert parse_metrics(" SSIM, psnr,,LPIPS-VGG psnr") == ("psnr", "ssim", "lpips_vgg")
    assert fingerprints("psnr")["psnr"] == fingerprints(["ssim", "psnr"])["psnr"]
    for text in ("lpips", ""):
        with pytest.raises(UserError, match="lpips_vgg,lpips_alex"):
            parse_metrics(text)


def test_choosing_metrics_does_not_import_torch():
    code = "import sys, mappearance.scoring.metrics; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_psnr_gives_the_values_worked_by_hand():
    dark = torch.linspace(0, 0.1, 3 * 8 * 8).view(1, 3, 8, 8)
    # Errors of 0.01 and 0.0001 in square: the mean is of decibels, not of errors.
    scores = measures.psnr(dark, None, [dark + 0.1, dark + 0.01])
    assert (*scores, np.mean(scores)) == pytest.approx((20, 40, 30), abs=1e-4)
    left = (torch.arange(8) < 4).expand(8, 8)
    assert measures.psnr(dark, left, [dark + 0.1 * left]) == pytest.approx([20], abs=1e-4)
