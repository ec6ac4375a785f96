"""Small videos, and scenes whose matches are known without looking at a pixel."""

import itertools
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import av
import cv2
import h5py
import numpy as np
import pandas as pd
from PIL import Image

from mappearance.capture.shots import Shot
from tests.scenes import LATITUDE, LONGITUDE, look_at

SIZE, FOCAL = (320, 240), 260.0
START = datetime.fromisoformat("2024-06-21T12:00:00-04:00")


def pan(count, step=4, seed=0):
    """Frames of 96×64 that slide over a texture, `step` pixels at a time."""
    noise = np.random.default_rng(seed).integers(
        0, 255, (32, 48 + count * step // 2 + 1, 3), np.uint8
    )
    wall = cv2.resize(noise, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    return [wall[:, i * step : i * step + 96].copy() for i in range(count)]


def write_video(path, frames, times=None, rotation=0, **tags):
    options = {"movflags": "use_metadata_tags+faststart"}
    with av.open(str(path), "w", options=options) as file:
        file.metadata.update(tags)
        stream = file.add_stream("libx264", 10, options={"crf": "12", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.time_base = stream.time_base = Fraction(1, 1000)
        stream.set_display_rotation(rotation)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = round(1000 * (index / 10 if times is None else times[index]))
            frame.time_base = Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def place_of(centre):
    return LATITUDE + centre[1] / 111_023, LONGITUDE + centre[0] / 86_228


def shot(name, sequence=None, seconds=np.nan, centre=None, **more):
    if centre is not None:
        more = {"place": place_of(centre), "height": centre[2], "aerial": centre[2] >= 10} | more
    return Shot(name, Path(name), SIZE, name, sequence=sequence, seconds=seconds, **more)


def ring(count, radius=30.0, height=1.7, phase=0.0):
    angles = 2 * np.pi * (np.arange(count) + phase) / count
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), [height] * count])


def write_matched_scene(root, routes, strangers=()):
    """A scene of blank images, with hloc files that hold the true matches of points on a drum.

    `routes` maps sequences to camera centres. `strangers` are sequences that match only
    themselves. Returns the two files and the true centres.
    """
    rng = np.random.default_rng(0)
    angle, reach = rng.uniform(0, 2 * np.pi, 400), rng.uniform(5, 12, 400)
    points = np.column_stack(
        [reach * np.cos(angle), reach * np.sin(angle), rng.uniform(0, 14, 400)]
    )
    outward = points[:, :2] / np.linalg.norm(points[:, :2], axis=1, keepdims=True)
    rows, seen, truth = [], {}, {}
    with h5py.File(root.with_suffix(".features.h5"), "w") as features:
        for number, (sequence, centres) in enumerate(routes.items()):
            (root / "images" / sequence).mkdir(parents=True)
            for index, centre in enumerate(centres):
                name = f"{sequence}/frame {index:02}.png"
                Image.new("RGB", SIZE, (number, index, 0)).save(root / "images" / name)
                pose = look_at(centre, rng.normal((0, 0, 6), 1))
                local = points @ pose[:3, :3].T + pose[:3, 3]
                xy = FOCAL * local[:, :2] / local[:, 2:] + np.divide(SIZE, 2)
                facing = outward @ centre[:2] > 0.3 * np.linalg.norm(centre[:2])
                seen[name], truth[name] = facing & ((xy > 0) & (xy < SIZE)).all(axis=1), centre
                features[f"{name}/keypoints"] = xy - 0.5 + rng.normal(0, 0.1, xy.shape)
                time = START + timedelta(minutes=3 * number, seconds=index)
                rows.append([name, time.isoformat(), *place_of(centre), centre[2], sequence])
    with h5py.File(root.with_suffix(".matches.h5"), "w") as matches:
        for a, b in itertools.combinations(seen, 2):
            sequences = {a.split("/")[0], b.split("/")[0]}
            partner = np.where(seen[a] & seen[b], np.arange(len(points)), -1)
            if (partner >= 0).sum() > 30 and (
                len(sequences) == 1 or sequences.isdisjoint(strangers)
            ):
                matches[f"{a.replace('/', '-')}/{b.replace('/', '-')}/matches0"] = partner
    columns = ["image", "timestamp", "latitude", "longitude", "height", "sequence"]
    pd.DataFrame(rows, columns=columns).to_csv(root / "metadata.csv", index=False)
    return (root.with_suffix(".features.h5"), root.with_suffix(".matches.h5")), truth
