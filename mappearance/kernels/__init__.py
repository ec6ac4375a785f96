"""Rasteriser, hash encoding, loss and optimiser, each with CUDA and CPU behind one interface."""
