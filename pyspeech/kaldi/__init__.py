"""Kaldi's tables, data directories, archives and programs."""
