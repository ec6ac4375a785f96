"""One reader for each way that a scene lies on disk."""
