description: For comparisons on a GPU
max_side: 960
settings:
  splat: {steps: 15000, max_splats: 600000, sh_degree: 3}
  hashgrid: {steps: 15000, rays: 4096, log2_rows: 19}
