version: 1
description: Each season left out in turn.
each: [season]
