"""Photograph the sessions: every frame's picture, true pose and metadata."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from mappearance.synth.cameras import Device, meter
from mappearance.synth.routes import Route, routes, share_out
from mappearance.synth.scenery import build_scenery
from mappearance.synth.schedule import DURATION, Session, sun_directions
from mappearance.synth.site import Site, stream
from mappearance.synth.tracer import Tracer

GPS_DRIFT, GPS_JITTER = 1.0, 0.5  # metres along each axis: over a sequence, and frame to frame
METERING_SIZE, METERING_SAMPLES, METERING_VIEWS = (16, 12), 16, 4
WGS84_RADIUS, WGS84_ECCENTRICITY_SQUARED = 6378137.0, 6.69438e-3


@dataclass(frozen=True)
class Shot:
    name: str
    device: Device
    world_from_camera: np.ndarray  # 4×4, to metres east, north and up
    metadata: dict[str, object]


def photograph(
    site: Site, sessions: list[Session], size: tuple[int, int], frames: int, samples: int
) -> Iterator[tuple[Shot, np.ndarray]]:
    for season, visits in groupby(sessions, key=lambda session: session.season):
        scenery = build_scenery(site, season)
        for session in visits:
            tracer = Tracer(site, scenery, session)
            yield from _session(site, session, tracer, size, frames, samples)


def _session(
    site: Site, session: Session, tracer: Tracer, size: tuple[int, int], frames: int, samples: int
) -> Iterator[tuple[Shot, np.ndarray]]:
    plan = routes(site, session.name)
    for route, count in zip(plan, share_out(frames, plan), strict=True):
        rng = stream(site.seed, "frames", session.name, route.name)
        progress = (np.arange(count) + rng.random()) / count
        elapsed = np.interp(progress, (0, 1), route.period) - 0.5
        times = (session.middle + pd.to_timedelta(elapsed * DURATION)).round("ms")
        suns = sun_directions(site, times)
        exposure = _locked_exposure(tracer, route, suns[0], snowy=session.season == "winter")
        gps_errors = rng.normal(0, GPS_DRIFT, 2) + rng.normal(0, GPS_JITTER, (count, 2))
        for index, pose in enumerate(route.poses(progress)):
            tracer.move_sun(suns[index])
            radiance = tracer.radiance(pose, route.device, size, samples, int(rng.integers(2**31)))
            world = np.vstack([site.to_world @ pose[:3], pose[3]])
            latitude, longitude = _geodetic(site, *(world[:2, 3] + gps_errors[index]))
            metadata = {
                "timestamp": times[index].isoformat(timespec="milliseconds"),
                "timezone": site.timezone,
                "latitude": round(latitude, 7),
                "longitude": round(longitude, 7),
                "height": round(world[2, 3], 2),
                "session": session.date,
                "sequence": f"{session.date}_{route.name}",
                "device": route.device.name,
                "exposure": float(f"{exposure:.5g}"),
                "weather": session.weather,
            }
            name = f"{session.date}/{route.name}/{index:04}.jpg"
            yield (
                Shot(name, route.device, world, metadata),
                route.device.develop(radiance, exposure),
            )


def _locked_exposure(tracer: Tracer, route: Route, sun: np.ndarray, snowy: bool) -> float:
    """Meter a few views along the route and hold the result, as one does to film for SfM."""
    tracer.move_sun(sun)
    previews = [
        tracer.radiance(pose, route.device, METERING_SIZE, METERING_SAMPLES, seed=0)
        for pose in route.poses((np.arange(METERING_VIEWS) + 0.5) / METERING_VIEWS)
    ]
    return meter(np.array(previews), snowy)


def _geodetic(site: Site, east: float, north: float) -> tuple[float, float]:
    """Latitude and longitude of a nearby point, from the ellipsoid's curvature at the site."""
    latitude = np.radians(site.latitude)
    flattening = 1 - WGS84_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    meridian = WGS84_RADIUS * (1 - WGS84_ECCENTRICITY_SQUARED) / flattening**1.5
    parallel = WGS84_RADIUS * np.cos(latitude) / flattening**0.5
    return site.latitude + np.degrees(north / meridian), site.longitude + np.degrees(
        east / parallel
    )
