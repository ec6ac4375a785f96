"""Numba kernels. Tables hold one quantity to a row and one splat to a column."""
