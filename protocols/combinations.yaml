version: 1
description: Each season and time of day together, left out in turn.
each: [season, time_of_day]
