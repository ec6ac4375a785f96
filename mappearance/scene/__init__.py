"""Cameras, photographs and points; one reader per format."""
