"""Lexicons, n-gram models, WFST graphs, alignment and decoding."""
