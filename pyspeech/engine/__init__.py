"""The training engine, which is independent of any task."""
