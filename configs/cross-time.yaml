description: Each kind of condition left out in turn, for both representations
holdouts:
  - seen
  - season
  - weather
  - time-of-day
  - combinations
  - ground-to-aerial
  - aerial-to-ground
  - unseen-height
  - future
baselines: [splat-none, splat-nearest, splat-metadata, splat-relight, hashgrid-metadata, copy-nearest]
