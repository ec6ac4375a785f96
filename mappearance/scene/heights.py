"""Heights above the ground from poses that are in metres and upright. The site is taken as flat."""

import numpy as np

from mappearance.conditions.facts import Facts
from mappearance.faults import Faults
from mappearance.geometry import east_north_up
from mappearance.scene.layouts.reading import Reading

EYE_METRES = 1.6
MIN_SPREAD_METRES = 10  # less than this is lost in the noise of GPS and barometers


def add_heights(facts: Facts, reading: Reading, faults: Faults) -> None:
    if all(name in facts["height"] for name in reading.poses):
        return
    centres = {name: -pose[:3, :3].T @ pose[:3, 3] for name, (_, pose) in reading.poses.items()}
    if not (reading.metric or _agree_with_places(centres, facts)):
        return
    ground = _ground_level(centres, facts, reading)
    if ground is None:
        message = "The poses are in metres, but nothing shows where the ground is."
        faults.warn(f"{message} Give one image's `height` in metadata.csv.")
        return
    for name, centre in centres.items():
        facts.offer(name, "poses", {"height": round(float(centre[2] - ground), 2)})


def _agree_with_places(centres: dict[str, np.ndarray], facts: Facts) -> bool:
    """Whether a turn about z alone, at scale 1, lays the cameras on their GPS positions."""
    names = [name for name in centres if name in facts["latitude"] and name in facts["longitude"]]
    if len(names) < 3:
        return False
    north, east = (np.array([facts[c][name] for name in names]) for c in ("latitude", "longitude"))
    places = east_north_up(north, east, np.zeros(len(names))) @ (1, 1j, 0)
    cameras = np.array([complex(*centres[name][:2]) for name in names])
    cameras -= cameras.mean()
    # Along one line, the model could lie on its side and still fit.
    narrowest = np.linalg.svd([places.real, places.imag], compute_uv=False)[1] / len(names) ** 0.5
    if narrowest < MIN_SPREAD_METRES:
        return False
    turned = cameras * np.exp(1j * np.angle(np.vdot(cameras, places)))
    return bool(np.sqrt(np.mean(abs(turned - places) ** 2)) < 0.2 * narrowest)


def _ground_level(centres: dict[str, np.ndarray], facts: Facts, reading: Reading) -> float | None:
    on_foot = {name: EYE_METRES for name, label in facts["elevation"].items() if label == "ground"}
    for heights in (facts["height"], on_foot):
        if levels := [centres[name][2] - h for name, h in heights.items() if name in centres]:
            return float(np.median(levels))
    points = reading.read_points()
    return float(np.percentile(points[:, 2], 5)) if len(points) else None
