version: 1
description: Every 8th image by name, starting with the first. Needs no metadata.
views: every-8th
