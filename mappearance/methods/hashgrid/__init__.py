"""A hash-encoded radiance field."""
