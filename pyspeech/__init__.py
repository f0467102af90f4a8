"""Kaldi-style speech recipes with Python stages and torch.distributed training."""
