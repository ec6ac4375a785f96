"""The two cameras: their lenses, light meters and responses."""

from dataclasses import dataclass

import numpy as np

from mappearance.synth.sky import LUMINANCE

METER_CONSTANT = 12.5  # luminance × exposure at which a reflected-light meter is content
MID_GREY = 0.18
SNOW_COMPENSATION = 0.7  # stops that a photographer adds, or the meter would turn snow grey


@dataclass(frozen=True)
class Device:
    name: str
    field_of_view: float  # degrees across
    white_balance: tuple[float, float, float]
    saturation: float
    contrast: float
    vignetting: float  # the share of light lost in the corners

    def focal_length(self, width: int) -> float:
        return width / 2 / np.tan(np.radians(self.field_of_view) / 2)

    def develop(self, radiance: np.ndarray, exposure: float) -> np.ndarray:
        """An 8-bit picture of radiance in cd/m². `exposure` is seconds × ISO / f-number²."""
        height, width = radiance.shape[:2]
        rows, columns = np.ogrid[(1 - height) / 2 : height / 2, (1 - width) / 2 : width / 2]
        falloff = 1 - self.vignetting * 4 * (rows**2 + columns**2) / (height**2 + width**2)
        light = radiance * falloff[..., None] * self.white_balance * exposure / METER_CONSTANT
        grey = (light @ LUMINANCE)[..., None]
        light = np.maximum(grey + self.saturation * (light - grey), 0) ** self.contrast
        # An S-curve that keeps mid grey and rolls the highlights off.
        display = -np.expm1(np.log1p(-MID_GREY) * light)
        return np.round(255 * display ** (1 / 2.2)).astype(np.uint8)


PHONE = Device("phone", 72, (1.04, 1, 0.95), saturation=1.1, contrast=1.1, vignetting=0.12)
DRONE = Device("drone", 54, (0.97, 1, 1.04), saturation=0.92, contrast=1.0, vignetting=0.2)


def meter(radiance: np.ndarray, snowy: bool) -> float:
    """The exposure for these views, to a third of a stop."""
    luminance = radiance @ LUMINANCE
    level = float(np.sqrt(luminance).mean() ** 2)  # a lamp or the sky must not rule the reading
    # Like a phone's night mode, leave dim scenes a stop darker so that they still look dim.
    stops = np.log2(METER_CONSTANT / level) + np.interp(np.log10(level), (0, 3), (-0.8, 0.2))
    stops += SNOW_COMPENSATION * snowy
    return float(2 ** (np.round(3 * stops) / 3))
