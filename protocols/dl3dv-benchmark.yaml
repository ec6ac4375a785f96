version: 1
description: DL3DV's benchmark; every 8th image, at a quarter of the full size.
views: every-8th
downscale: 4
