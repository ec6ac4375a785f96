version: 1
description: Train on the ground, test from the air.
holdout: aerial
