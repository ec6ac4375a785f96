version: 1
description: New views of seen appearances (the control views of every other protocol).
views: seen
