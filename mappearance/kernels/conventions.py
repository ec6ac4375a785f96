"""The constants of gsplat's classic rasteriser and of the training loss, for every back end."""

NEAR = 0.01
DILATION = 0.3
"""Added to each splat's variance on screen, in square pixels."""
FRUSTUM_MARGIN = 0.15
"""The projection is linearised no further outside the image than this share of its size."""
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999
MIN_TRANSMITTANCE = 1e-4

BLOCK = 16
"""Splats are culled, fetched and updated in blocks of this many neighbours."""

SSIM_TAPS = 11
SSIM_SIGMA = 1.5
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2

# No bias correction, as in gsplat's selective Adam; a short memory keeps first steps moderate.
ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON = 0.9, 0.99, 1e-15
