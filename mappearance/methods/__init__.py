"""The Method interface and the baselines. Nothing here can reach a scene or a score."""
