"""Error rates and other metrics, significance tests, and speaker back ends."""
