"""Audio, and the features made from it."""
