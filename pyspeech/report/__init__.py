"""A run's HTML report, and the comparison of experiments."""
