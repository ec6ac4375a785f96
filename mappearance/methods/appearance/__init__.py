"""Appearance models: from a view's metadata to a code, for any representation."""
