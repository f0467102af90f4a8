"""The encoders, pooling and losses of speaker recognition."""
