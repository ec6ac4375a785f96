version: 1
description: Each weather left out in turn.
each: [weather]
