version: 1
description: Train from the air, test on the ground.
holdout: ground
