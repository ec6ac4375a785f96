description: 3D Gaussian splatting with a budget of splats, view-dependent colour and a sky
method: mappearance.methods.splat.model:SplatMethod
settings_model: mappearance.methods.settings:SplatSettings
