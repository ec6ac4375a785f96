"""Light from the sky and the sun, in cd/m² and lux for red, green and blue.

A clear sky is sunlight scattered in a spherical atmosphere of air, haze and ozone, which holds
from noon into twilight. A cloudy one passes on a share of that light with the CIE overcast profile.
"""

import numpy as np

from mappearance.synth.paint import fractal
from mappearance.synth.shapes import UP

EARTH, ATMOSPHERE = 6360e3, 6440e3  # radii in metres
SOLAR_LUX = 128e3
AIR = np.array([5.8e-6, 13.5e-6, 33.1e-6])  # scattering per metre at sea level
HAZE = np.full(3, 2e-5)
OZONE = np.array([2.5e-6, 1.9e-6, 0.1e-6])  # absorption per metre at its peak
MULTIPLE_SCATTERING = 0.7  # later bounces, as an even veil of this share of the typical sky
CLOUD_TRANSMISSION = 0.3
# The town's own light comes back from the night sky, and far more of it from cloud.
TOWN_GLOW = {"clear": (0.035, 0.05, 0.095), "cloudy": (0.26, 0.21, 0.19)}
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
ROWS = 48


def sunlight(sun: np.ndarray) -> np.ndarray:
    """The illuminance of the direct beam at the ground, under a clear sky."""
    return SOLAR_LUX * _transmittance(UP * (EARTH + 1), sun)


def sky_map(sun: np.ndarray, weather: str, rng: np.random.Generator) -> np.ndarray:
    """Radiance from the zenith (row 0) to the nadir, and clockwise from +y (column 0)."""
    polar = np.linspace(0, np.pi, ROWS)[:, None].clip(max=np.radians(88))
    bearing = np.linspace(0, 2 * np.pi, 2 * ROWS, endpoint=False)
    east, north = np.sin(polar) * np.sin(bearing), np.sin(polar) * np.cos(bearing)
    directions = np.stack(np.broadcast_arrays(east, north, np.cos(polar)), axis=-1)
    rise = directions[..., 2:]
    radiance = _scattered(directions, sun)
    radiance += MULTIPLE_SCATTERING * np.median(radiance[: ROWS // 2], axis=(0, 1))
    glow = np.array(TOWN_GLOW[weather]) * (1.6 - rise)
    if weather == "clear":
        return radiance + glow
    # The mean of radiance × sin(2 × polar angle) over the upper half is illuminance / (π² / 2).
    from_sky = np.pi**2 / 2 * (radiance * np.sin(2 * polar)[..., None])[: ROWS // 2].mean((0, 1))
    lux = CLOUD_TRANSMISSION * (from_sky + sunlight(sun) * max(sun[2], 0)) @ LUMINANCE
    overcast = 3 * lux / (7 * np.pi) * (1 + 2 * rise) * (0.95, 1, 1.08)
    return (overcast + glow) * np.exp(0.14 * _clouds(directions, rng))


def _clouds(directions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise on a level layer, as seen from below."""
    layer = fractal(rng, (128, 128), 16)
    texels = (64 + 18 * directions[..., :2] / (directions[..., 2:] + 0.27)).astype(int)
    return layer[texels[..., 0], texels[..., 1]]


def _march(starts: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points on the way out of the atmosphere, closer together at first, and their step lengths."""
    along = (starts * directions).sum(-1, keepdims=True)
    length = np.sqrt(along**2 + ATMOSPHERE**2 - (starts**2).sum(-1, keepdims=True)) - along
    edges = length * np.linspace(0, 1, 17) ** 2
    middles = (edges[..., 1:] + edges[..., :-1])[..., None] / 2
    return starts[..., None, :] + middles * directions[..., None, :], np.diff(edges)[..., None]


def _coefficients(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scattering by air, scattering by haze and total extinction, per metre."""
    # Below the ground the air keeps thickening, which is what casts the Earth's shadow.
    height = np.maximum(np.linalg.norm(points, axis=-1, keepdims=True) - EARTH, -20e3)
    air, haze = AIR * np.exp(-height / 8000), HAZE * np.exp(-height / 1200)
    return air, haze, air + 1.1 * haze + OZONE * np.maximum(1 - np.abs(height - 25e3) / 15e3, 0)


def _transmittance(starts: np.ndarray, direction: np.ndarray) -> np.ndarray:
    points, steps = _march(starts, direction)
    return np.exp(-(_coefficients(points)[2] * steps).sum(-2))


def _scattered(directions: np.ndarray, sun: np.ndarray) -> np.ndarray:
    points, steps = _march(UP * (EARTH + 1), directions)
    air, haze, extinction = _coefficients(points)
    depth = extinction * steps
    seen = np.exp(depth - depth.cumsum(-2)) * -np.expm1(-depth) / extinction
    cosine = (directions @ sun)[..., None, None]
    rayleigh = 3 / (16 * np.pi) * (1 + cosine**2)
    forward = 0.7  # the haze's Henyey-Greenstein asymmetry
    mie = (1 - forward**2) / (4 * np.pi * (1 + forward**2 - 2 * forward * cosine) ** 1.5)
    return SOLAR_LUX * (seen * _transmittance(points, sun) * (air * rayleigh + haze * mie)).sum(-2)
