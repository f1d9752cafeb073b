"""Adaptation on PyTorch."""
