"""The two papers' representations, distances, schemes and experiments."""
