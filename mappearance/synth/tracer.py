"""The only module that talks to Mitsuba: one session's scene, and radiance images of it."""

from typing import Any

import cv2
import numpy as np
import pandas as pd

from mappearance.errors import UserError
from mappearance.synth.cameras import Device
from mappearance.synth.furniture import bulbs, lanterns
from mappearance.synth.scenery import Scenery
from mappearance.synth.schedule import Session, sun_directions
from mappearance.synth.shapes import Panel, Triangles
from mappearance.synth.site import LAMPS, Site, stream
from mappearance.synth.sky import sky_map, sunlight

try:
    import drjit
    import mitsuba
except ModuleNotFoundError as error:
    raise UserError(
        "Generating a campus needs Mitsuba. Run: pip install 'mappear[synth]'"
    ) from error

mi: Any = mitsuba  # its classes exist only once a variant is set

LAMP_CANDELA = np.array([950.0, 780.0, 550.0])
LANTERN_GLOW = (22.0, 18.0, 12.0)  # cd/m², like the rooms
ROOM_LIGHTS = ((7.5, 5.0, 2.2), (5.0, 5.2, 4.8), (3.0, 1.7, 0.6))
# Mitsuba's maps have y up and start at -z; its cameras have x left and y up.
SKY_TO_PLAN = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])
FLIP_CAMERA = np.diag([-1.0, -1.0, 1.0, 1.0])
OLDEST_LLVM = 18  # version 15 aborts the process on Mitsuba's kernels


def variant() -> str:
    """Mitsuba's vectorised back end where a recent libLLVM is installed, else its plain one."""
    found = drjit.has_backend(drjit.JitBackend.LLVM)
    return (
        "llvm_ad_rgb" if found and drjit.detail.llvm_version()[0] >= OLDEST_LLVM else "scalar_rgb"
    )


class Tracer:
    """Path-traces one session. Only the camera and the sun move once it is built."""

    def __init__(self, site: Site, scenery: Scenery, session: Session) -> None:
        mi.set_variant(variant())
        sun = sun_directions(site, pd.DatetimeIndex([session.middle]))[0]
        dark = sun[2] < 0
        self._sunlit = session.weather == "clear" and not dark
        self._fewest_paths = LAMPS if dark else 1
        sky = sky_map(sun, session.weather, stream(site.seed, "clouds", session.name))
        parts = [_textured(panel) for panel in scenery.panels]
        parts += [_plain(scenery.solids), *_windows(site, scenery.windows, session, dark)]
        parts += _lamps(site) if dark else [_plain(lanterns(site))]
        description = {f"part{index:03}": part for index, part in enumerate(parts)}
        description["sky"] = {
            "type": "envmap",
            "bitmap": mi.Bitmap(sky.astype(np.float32)),
            "to_world": mi.ScalarTransform4f(SKY_TO_PLAN),
            # Bounced rays find a smooth sky unaided, so shadow rays are kept for sun and lamps.
            "sampling_weight": 0.0 if dark or self._sunlit else 1.0,
        }
        if self._sunlit:
            description["sun"] = {"type": "directional", "irradiance": _rgb(sunlight(sun))}
        self._scene = mi.load_dict({"type": "scene", **description}, optimize=False)
        self._integrator = mi.load_dict({"type": "path", "max_depth": 3})

    def move_sun(self, direction: np.ndarray) -> None:
        if self._sunlit:
            sun = next(light for light in self._scene.emitters() if light.id() == "sun")
            parameters = mi.traverse(sun)
            parameters["to_world"] = mi.ScalarTransform4f().look_at(
                origin=[0, 0, 0], target=(-direction).tolist(), up=[0, 0, 1]
            )
            parameters.update()

    def radiance(
        self, pose: np.ndarray, device: Device, size: tuple[int, int], samples: int, seed: int
    ) -> np.ndarray:
        """An image in cd/m², of `size` (width, height) with `samples` paths to a pixel or more."""
        # A stratified sampler sends one of every 16 paths in a pixel to each of the 16 lamps.
        # That cancels the noise of choosing among them only if the paths weigh the same, so
        # trace at twice the size with a box filter, and filter properly afterwards.
        film = {"width": 2 * size[0], "height": 2 * size[1], "rfilter": {"type": "box"}}
        sensor = {
            "type": "perspective",
            "fov": device.field_of_view,
            "near_clip": 0.1,
            "to_world": mi.ScalarTransform4f(pose @ FLIP_CAMERA),
            "film": {"type": "hdrfilm", **film},
            "sampler": {
                "type": "multijitter",
                "sample_count": max(samples // 4, self._fewest_paths),
            },
        }
        fine = mi.render(
            self._scene, sensor=mi.load_dict(sensor), integrator=self._integrator, seed=seed
        )
        soft = cv2.GaussianBlur(_without_fireflies(np.array(fine)), (3, 3), 0.55)
        return cv2.resize(soft, size, interpolation=cv2.INTER_AREA)


def _without_fireflies(image: np.ndarray) -> np.ndarray:
    """Cap lone bright samples, left by the rare bounce that strikes a lantern."""
    neighbours = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
    return np.minimum(image, 1.05 * cv2.dilate(image, neighbours))


def _rgb(colour: Any) -> dict[str, Any]:
    return {"type": "rgb", "value": [float(channel) for channel in colour]}


def _matte(reflectance: dict[str, Any]) -> dict[str, Any]:
    return {"type": "twosided", "bsdf": {"type": "diffuse", "reflectance": reflectance}}


def _mesh(corners: np.ndarray, uv: np.ndarray | None = None, **plugins: dict[str, Any]) -> Any:
    properties = mi.Properties()
    for name, plugin in plugins.items():
        properties[name] = mi.load_dict(plugin)
    count = len(corners)
    mesh = mi.Mesh("mesh", 3 * count, count, properties, has_vertex_texcoords=uv is not None)
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = corners.astype(np.float32).ravel()
    buffers["faces"] = np.arange(3 * count, dtype=np.uint32)
    if uv is not None:
        buffers["vertex_texcoords"] = uv.astype(np.float32).ravel()
    buffers.update()
    return mesh


def _textured(panel: Panel) -> Any:
    albedo = mi.Bitmap(panel.texture.clip(0, 0.9).astype(np.float32))
    texture = {"type": "bitmap", "bitmap": albedo, "raw": True, "wrap_mode": "clamp"}
    return _mesh(panel.corners, panel.uv, bsdf=_matte(texture))


def _plain(triangles: Triangles) -> Any:
    mesh = _mesh(triangles.corners, bsdf=_matte({"type": "mesh_attribute", "name": "face_color"}))
    mesh.add_attribute("face_color", 3, triangles.colours.astype(np.float32).ravel())
    return mesh


def _glowing(corners: np.ndarray, radiance: tuple[float, ...]) -> Any:
    # Large and dim: bounced rays gather this light, and no shadow rays are spent on it.
    emitter = {"type": "area", "radiance": _rgb(radiance), "sampling_weight": 0.0}
    return _mesh(corners, emitter=emitter, bsdf=_matte(_rgb((0, 0, 0))))


def _lamps(site: Site) -> list[Any]:
    lights = [
        {"type": "point", "position": bulb.tolist(), "intensity": _rgb(LAMP_CANDELA)}
        for bulb in bulbs(site)
    ]
    return [*lights, _glowing(lanterns(site).corners, LANTERN_GLOW)]


def _windows(site: Site, windows: np.ndarray, session: Session, dark: bool) -> list[Any]:
    """Reflecting glass, and after sunset the lit rooms: mostly the same ones every night."""
    rooms = stream(site.seed, "rooms")
    habit, bulb = rooms.random(len(windows)), rooms.integers(len(ROOM_LIGHTS), size=len(windows))
    whim = stream(site.seed, "rooms", session.name).normal(0, 0.1, len(windows))
    lit = dark & (habit + whim < 0.55)
    glass = {"type": "plastic", "diffuse_reflectance": _rgb((0.03, 0.035, 0.04)), "int_ior": 2.0}
    meshes = [_mesh(np.concatenate(windows[~lit]), bsdf=glass)]
    for kind in np.unique(bulb[lit]):
        meshes.append(_glowing(np.concatenate(windows[lit & (bulb == kind)]), ROOM_LIGHTS[kind]))
    return meshes
