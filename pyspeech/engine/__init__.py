"""The training engine. It knows no task."""
