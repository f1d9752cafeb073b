"""Whole-process timings beside HTK. See docs/benchmarks.md."""
