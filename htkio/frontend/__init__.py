"""Audio files, and coding them as features."""
