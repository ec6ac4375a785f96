"""The campus generator: a procedural site, photographed over a year by a path tracer."""
