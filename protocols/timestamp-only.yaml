version: 1
description: Each season left out in turn; a query says only when and where.
each: [season]
fields: [timestamp, place, sun]
