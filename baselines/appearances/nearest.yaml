description: The codes of the training session nearest in condition, or in time
representations: [splat, hashgrid]
trains_as: codes
settings:
  model: mappearance.methods.appearance.nearest:Nearest
