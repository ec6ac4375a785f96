description: A function of the timestamp and place alone
representations: [splat, hashgrid]
needs: [timestamp]
trains_as: codes
settings:
  model: mappearance.methods.appearance.regression:FromTimestamp
