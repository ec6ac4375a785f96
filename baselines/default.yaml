baselines: [splat-metadata, copy-nearest]
