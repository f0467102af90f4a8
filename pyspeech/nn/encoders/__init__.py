"""Encoders, from feature frames to hidden frames."""
