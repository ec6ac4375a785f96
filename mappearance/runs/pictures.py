"""Writes frames as a still, a video or a folder of stills. Each appears whole or not at all."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mappearance.errors import UserError
from mappearance.files import atomic

STILLS = (".png", ".jpg", ".jpeg")
VIDEOS = (".mp4", ".gif")
MAX_GIF_PIXELS = 500_000_000  # Pillow holds every frame until the last


def check_format(out: Path, moving: bool) -> None:
    suffix = out.suffix.lower()
    if moving and not suffix:
        if out.exists() and (out.is_file() or any(out.iterdir())):
            raise UserError(f"{out} is not empty. Give a new folder for the frames.")
    elif out.is_dir() or suffix not in (VIDEOS if moving else STILLS):
        kinds = ".mp4 or .gif file, or a new folder" if moving else ".png or .jpg file"
        remedy = "For a video, add --lapse, --until, --orbit or a second --view."
        raise UserError(f"--out {out} must be a {kinds}. {'' if moving else remedy}".strip())
    if suffix == ".mp4" and not importlib.util.find_spec("av"):
        raise UserError("MP4 needs PyAV: pip install 'mappear[view]'. Or write a .gif or a folder.")


def check_size(out: Path, pixels: int) -> None:
    if out.suffix.lower() == ".gif" and pixels > MAX_GIF_PIXELS:
        raise UserError("That is too much for a GIF. Write an .mp4, or lower --frames or --size.")


def write_frames(frames: Iterator[np.ndarray], out: Path, fps: int) -> None:
    suffix, images = out.suffix.lower(), map(Image.fromarray, frames)
    with atomic(out) as scratch:
        if suffix in STILLS:
            next(images).save(scratch, quality=95)
        elif suffix == ".gif":
            next(images).save(
                scratch, save_all=True, append_images=images, duration=1000 / fps, loop=0
            )
        elif suffix == ".mp4":
            _write_mp4(frames, scratch, fps)
        else:
            scratch.mkdir()
            for number, image in enumerate(images):
                image.save(scratch / f"{number:05}.png")


def _write_mp4(frames: Iterator[np.ndarray], path: Path, fps: int) -> None:
    import av
    from av.video.reformatter import Colorspace

    with av.open(path, "w", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", fps, {"crf": "17", "colorspace": "bt709"})
        for number, pixels in enumerate(frames):
            # Players want 4:2:0, which needs even sides.
            pixels = np.pad(pixels, [(0, n % 2) for n in pixels.shape[:2]] + [(0, 0)], "edge")
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            container.mux(
                stream.encode(frame.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709))
            )
        container.mux(stream.encode())
