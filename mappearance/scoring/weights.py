"""Finds the ImageNet trunks of LPIPS. Once a file is cached, nothing here uses the network."""

from pathlib import Path

from mappearance.errors import UserError
from mappearance.files import atomic
from mappearance.progress import note

VGG = ("timm/vgg16.tv_in1k", "model.safetensors")


def trunk_file(trunk: str) -> Path:
    try:
        return _vgg_file() if trunk == "vgg" else _alex_file()
    except Exception as error:  # the two clients share no base class for a failed download
        raise UserError(
            f"The weights for lpips_{trunk} cannot be downloaded ({error}). Try again with a "
            "network, or leave that metric out: --metrics psnr,ssim"
        ) from error


def _vgg_file() -> Path:
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(*VGG)
    if isinstance(cached, str):
        return Path(cached)
    note(f"Downloading {VGG[0]} for LPIPS (553 MB, once).")
    return Path(huggingface_hub.hf_hub_download(*VGG))


def _alex_file() -> Path:
    import torch.hub
    from torchvision.models import AlexNet_Weights

    url = AlexNet_Weights.IMAGENET1K_V1.url
    path = Path(torch.hub.get_dir(), "checkpoints", Path(url).name)  # where torchvision keeps it
    if not path.is_file():
        note("Downloading AlexNet for LPIPS (233 MB, once).")
        with atomic(path) as scratch:
            torch.hub.download_url_to_file(url, str(scratch), path.stem.rpartition("-")[2])
    return path
