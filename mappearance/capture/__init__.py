"""From videos and photographs to a registered scene."""
