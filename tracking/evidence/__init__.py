"""What is known of each segment, and the figure of merit that follows from it."""
