version: 1
description: Test between 90 and 110 m, train above and below.
holdout: height>=90&height<110
