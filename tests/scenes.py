"""A tiny scene for tests: a textured ball on a textured plain, in metres with z up."""

import csv
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

LATITUDE, LONGITUDE = 39.33, -76.62
RADIUS = 25.0
HEIGHTS = (1.7, 1.7, 60.0, 100.0)


class Visit(NamedTuple):
    name: str
    start: str
    weather: str = "clear"
    tint: tuple[float, float, float] = (1.0, 1.0, 1.0)


SESSIONS = (
    Visit("summer_day", "2024-06-21T12:00:00-04:00", "clear", (0.8, 1.0, 0.7)),
    Visit("winter_night", "2024-01-15T22:00:00-05:00", "clear", (0.25, 0.28, 0.4)),
    Visit("winter_day", "2024-01-20T12:00:00-05:00", "cloudy", (0.9, 0.9, 1.0)),
    Visit("summer_night", "2024-07-10T23:00:00-04:00", "cloudy", (0.22, 0.3, 0.28)),
    Visit("autumn_dusk", "2024-10-12T18:30:00-04:00", "clear", (0.7, 0.45, 0.3)),
    Visit("spring_day", "2024-04-18T10:00:00-04:00", "cloudy", (0.8, 0.9, 0.8)),
)


def look_at(centre, target=(0.0, 0.0, 8.0)):
    """World to camera, in OpenCV axes."""
    forward = np.subtract(target, centre) / np.linalg.norm(np.subtract(target, centre))
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3, :3] = right, np.cross(forward, right), forward
    pose[:3, 3] = -pose[:3, :3] @ centre
    return pose


def albedo(points):
    waves = np.random.default_rng(7).normal(0, 0.12, (3, 12))
    return 0.5 + 0.12 * np.sin(points @ waves).reshape(-1, 3, 4).sum(-1)


def distance_to_surface(centre, directions):
    """Along unit rays; infinite where a ray sees the sky."""
    along = -directions @ centre
    square = along**2 - centre @ centre + RADIUS**2
    ball = np.where((square > 0) & (along > 0), along - np.sqrt(np.abs(square)), np.inf)
    plain = np.where(directions[:, 2] < 0, centre[2] / np.abs(directions[:, 2]), np.inf)
    return np.minimum(ball, plain)


def photograph(pose, size, focal, tint=(1.0, 1.0, 1.0)):
    width, height = size
    x, y = np.meshgrid(np.arange(width) + 0.5 - width / 2, np.arange(height) + 0.5 - height / 2)
    directions = np.stack([x, y, np.full_like(x, focal)], -1).reshape(-1, 3) @ pose[:3, :3]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    centre = -pose[:3, :3].T @ pose[:3, 3]
    distance = distance_to_surface(centre, directions)[:, None]
    surface = albedo(centre + directions * np.minimum(distance, 400))
    colour = np.where(distance < 400, surface, (0.6, 0.75, 0.95)) * tint
    return np.round(255 * colour).astype(np.uint8).reshape(height, width, 3)


def write_scene(root, *, sessions=SESSIONS, views=8, size=(48, 36), seed=0):
    """Write a COLMAP text model with tracks, images/SESSION/NNN.png and metadata.csv.

    `sessions` is a list of `Visit`s, or how many of `SESSIONS` to take. Each session goes once
    round the ball: half its views from the ground, a quarter from 60 m and a quarter from 100 m.
    """
    root, rng = Path(root), np.random.default_rng(seed)
    sessions = SESSIONS[:sessions] if isinstance(sessions, int) else sessions
    focal, points = float(size[0]), _surface_points(rng)
    tracks = [[] for _ in points]
    images, rows = [], []
    for visit in sessions:
        (root / "images" / visit.name).mkdir(parents=True)
        turn = rng.uniform(0, 2 * np.pi)
        for view in range(views):
            name, number = f"{visit.name}/{view:03}.png", len(images) + 1
            height = HEIGHTS[view * len(HEIGHTS) // views]
            angle, reach = turn + 2 * np.pi * view / views, rng.uniform(70, 90)
            centre = np.array([reach * np.cos(angle), reach * np.sin(angle), height])
            pose = look_at(centre, rng.normal((0, 0, 8), 2))
            Image.fromarray(photograph(pose, size, focal, visit.tint)).save(root / "images" / name)

            seen, xy = _observe(points, pose, centre, size, focal)
            for index, point in enumerate(seen):
                tracks[point] += [number, index]
            rotation = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
            features = (f"{x:.4f} {y:.4f} {p + 1}" for (x, y), p in zip(xy, seen, strict=True))
            images.append(_line(number, *rotation, *pose[:3, 3], 1, name) + _line(*features))

            time = datetime.fromisoformat(visit.start) + timedelta(seconds=5 * view)
            sequence, device = ("walk", "phone") if height < 10 else (f"orbit{height:.0f}", "drone")
            place = LATITUDE, LONGITUDE, height
            labels = visit.name, f"{visit.name}_{sequence}", device, visit.weather
            rows.append([name, time.isoformat(), *place, *labels])

    model = root / "sparse" / "0"
    model.mkdir(parents=True)
    camera = _line(1, "PINHOLE", *size, focal, focal, size[0] / 2, size[1] / 2)
    (model / "cameras.txt").write_text(camera)
    (model / "images.txt").write_text("".join(images), encoding="utf-8")
    lines = [_line(i + 1, *points[i], 128, 128, 128, 0, *t) for i, t in enumerate(tracks) if t]
    (model / "points3D.txt").write_text("".join(lines))
    with (root / "metadata.csv").open("w", newline="", encoding="utf-8") as stream:
        header = "image timestamp latitude longitude height session sequence device weather"
        csv.writer(stream, lineterminator="\n").writerows([header.split(), *rows])
    return root


def _line(*fields):
    return " ".join(map(str, fields)) + "\n"


def _surface_points(rng):
    points = rng.normal(size=(300, 3))
    points[:, 2] = np.abs(points[:, 2])
    points[150:, 2] = 0
    points *= RADIUS / np.linalg.norm(points, axis=1, keepdims=True)
    points[150:] *= rng.uniform(1.05, 2.4, (150, 1))
    return points


def _observe(points, pose, centre, size, focal):
    local = points @ pose[:3, :3].T + pose[:3, 3]
    xy = focal * local[:, :2] / local[:, 2:] + np.divide(size, 2)
    distance = np.linalg.norm(local, axis=1)
    clear = distance_to_surface(centre, (points - centre) / distance[:, None]) > distance - 0.01
    seen = np.flatnonzero(clear & (local[:, 2] > 0) & ((xy > 0) & (xy < size)).all(1))
    return seen, xy[seen]
