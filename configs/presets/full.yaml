description: For final tables on a GPU
max_side: 1600
settings:
  splat: {steps: 30000, max_splats: 2000000, sh_degree: 3}
  hashgrid: {steps: 30000, rays: 8192, log2_rows: 19}
