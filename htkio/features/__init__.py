"""Parameter files, and loading them as a configuration asks."""
