"""Searches over graphs and over tokens, for recognition and for forced alignment."""
