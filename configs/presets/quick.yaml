description: Minutes on a laptop
max_side: 480
settings:
  splat: {steps: 4000, max_splats: 60000, sh_degree: 1}
  hashgrid: {steps: 2500, rays: 2048}
