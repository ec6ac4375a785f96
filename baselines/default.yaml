baselines: [splat-relight, copy-nearest]
