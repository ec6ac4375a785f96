"""The run folder, evaluation and sweeps."""
