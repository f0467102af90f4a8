"""Batch sampling, network input and augmentation."""
