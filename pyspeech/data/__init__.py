"""Batch plans, network input and augmentation."""
