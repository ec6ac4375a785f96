description: Minutes on a laptop
max_side: 480
settings:
  splat: {steps: 5000, max_splats: 60000, sh_degree: 1}
  hashgrid: {steps: 3000, rays: 2048}
