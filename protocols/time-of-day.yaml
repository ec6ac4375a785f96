version: 1
description: Each time of day left out in turn.
each: [time_of_day]
