description: Seasonal albedo under sky, sun with cast shadows, and lamps
representations: [splat]
settings:
  model: mappearance.methods.appearance.regression:FromMetadata
  shading: physical
