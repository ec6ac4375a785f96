"""Hold-out expressions, splits, bundles and isolation."""
