description: A radiance field with a hash encoding, scene contraction and proposal sampling
method: mappearance.methods.hashgrid.model:HashgridMethod
settings_model: mappearance.methods.settings:HashgridSettings
