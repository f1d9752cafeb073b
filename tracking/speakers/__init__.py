"""Which clusters hold one speaker."""
