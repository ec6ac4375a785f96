description: A code for each training image; their mean
representations: [splat, hashgrid]
trains_as: codes
settings:
  model: mappearance.methods.appearance.mean:Mean
