version: 1
description: Train on the first three quarters of the sessions, test on the rest.
holdout: timestamp>=75%
