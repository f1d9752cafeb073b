"""Segments of recordings, and the lists and tables that name them."""
