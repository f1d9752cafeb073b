"""Trees, the search for the best figure of merit, and the choice of count."""
