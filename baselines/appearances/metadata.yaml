description: A function of all that the query carries
representations: [splat, hashgrid]
trains_as: codes
settings:
  model: mappearance.methods.appearance.regression:FromMetadata
