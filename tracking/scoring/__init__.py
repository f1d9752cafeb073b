"""Comparing results with a reference."""
