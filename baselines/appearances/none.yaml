description: No conditioning
representations: [splat, hashgrid]
settings:
  model: mappearance.methods.appearance.mean:Mean
  shading: fixed
