description: Every appearance model on one unseen combination, with three seeds
holdouts: [winter-night]
baselines:
  - splat-none
  - splat-mean
  - splat-nearest
  - splat-timestamp
  - splat-metadata
  - splat-relight
  - copy-nearest
seeds: [0, 1, 2]
