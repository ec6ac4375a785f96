"""Timestamp and place to sun, season, time of day and elevation; the metadata table."""
