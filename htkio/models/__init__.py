"""Model sets, transforms and accumulators, and their files."""
