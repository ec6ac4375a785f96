description: DL3DV's benchmark, every 8th image held out at factor 4; give its folder with --data
scenes: []
holdouts: [dl3dv-benchmark]
baselines: [splat-none, hashgrid-none, copy-nearest]
preset: full
