"""Whisper's encoder on a padded batch of any length up to 30 s.

Transformers' own forward pass wants exactly 30 s, and lets padding reach every frame.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def encode(
    encoder: Any, mel: Tensor, lengths: Tensor, layers: int | None = None
) -> tuple[Tensor, Tensor]:
    """From (batch, frames, bins) log-mel features to (batch, frames / 2, width) and their lengths.

    `encoder` is a `WhisperEncoder`. With `layers`, stop after that many; as in Transformers'
    `hidden_states`, only the last layer's output is normalised.
    """
    heard = within(lengths, mel)[:, None, :]
    hidden = functional.gelu(encoder.conv1(mel.transpose(1, 2) * heard)) * heard
    hidden = functional.gelu(encoder.conv2(hidden)).transpose(1, 2)
    hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
    hidden = functional.dropout(hidden, encoder.dropout, encoder.training)
    lengths = (lengths + 1) // 2
    mask = padding_mask(lengths, hidden)
    for layer in encoder.layers[:layers]:
        hidden = layer(hidden, mask)
    whole = layers is None or layers >= len(encoder.layers)
    return encoder.layer_norm(hidden) if whole else hidden, lengths


def padding_mask(lengths: Tensor, states: Tensor) -> Tensor:
    """What to add to attention scores over these states, as (batch, 1, 1, frames)."""
    mask = states.new_zeros(states.shape[:2]).masked_fill(~within(lengths, states), -torch.inf)
    return mask[:, None, None, :]


def within(lengths: Tensor, padded: Tensor) -> Tensor:
    """True for the frames that are not padding, as (batch, frames)."""
    return torch.arange(padded.shape[1], device=padded.device) < lengths.to(padded.device)[:, None]
