"""What may be said: word networks and n-gram models."""
