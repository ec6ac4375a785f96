version: 1
description: Each session left out in turn.
each: [session]
