"""What a bundle says about a view: its metadata and, for a test view, its opaque id."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mappearance.bundle import Query
from mappearance.camera import Camera
from mappearance.conditions.labels import UNKNOWN
from mappearance.errors import UserError
from mappearance.faults import did_you_mean
from mappearance.files import digest
from mappearance.protocol.definition import Protocol, axis_key

# Rounded, so that the last bits of one machine's arithmetic change no id.
DECIMALS = 5


def _groups(axes: Sequence[str]) -> dict[str, tuple[str, ...]]:
    return {
        "timestamp": ("timestamp",),
        "place": ("latitude", "longitude", "height"),
        "sun": ("sun_azimuth", "sun_elevation"),
        "labels": tuple(axes),
        "device": ("device",),
        "exposure": ("exposure",),
    }


def all_keys(axes: Sequence[str]) -> list[str]:
    return [key for keys in _groups(axes).values() for key in keys]


def query_keys(protocol: Protocol, axes: Sequence[str]) -> list[str]:
    """The metadata keys that the protocol's fields stand for in a scene with these label axes."""
    choices = {axis_key(key): (key,) for key in all_keys(axes)} | _groups(axes)
    for field in protocol.fields:
        if axis_key(field) not in choices:
            raise UserError(
                f"The protocol {protocol.name} lists the field {field!r}, which a query cannot "
                f"carry.{did_you_mean(field, choices)} Choose from {', '.join(choices)}."
            )
    chosen = {key for field in protocol.fields for key in choices[axis_key(field)]}
    return [key for key in all_keys(axes) if key in chosen]


def metadata_of(conditions: pd.DataFrame, keys: Sequence[str]) -> list[dict[str, Any]]:
    rows = conditions.round({"sun_azimuth": 3, "sun_elevation": 3, "height": 3}).to_dict("records")
    return [
        {key: row[key] for key in keys if row[key] != UNKNOWN and pd.notna(row[key])}
        for row in rows
    ]


def make_queries(cameras: Sequence[Camera], metadata: Sequence[dict[str, Any]]) -> list[Query]:
    """An id is a hash of what the query itself carries, so it tells a method nothing more."""
    twins: Counter[str] = Counter()
    queries = []
    for camera, carried in zip(cameras, metadata, strict=True):
        numbers = [camera.fx, camera.fy, camera.cx, camera.cy, *camera.world_to_camera.flat]
        rounded = np.round(numbers, DECIMALS) + 0.0  # -0.0 becomes 0.0
        content = digest([camera.width, camera.height, rounded.tolist(), carried])
        twins[content] += 1
        # The letter keeps spreadsheets from reading an id such as 1234e567 as a number.
        queries.append(Query(f"q{digest([content, twins[content]])[:15]}", camera, carried))
    return queries
