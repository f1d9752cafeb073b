"""Adaptation on the CPU. Only `calls` is imported at run time; the rest is compiled ahead."""
