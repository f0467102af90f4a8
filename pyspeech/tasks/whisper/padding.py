"""Whisper's encoder at the cost of the speech, and not of the 30 s that it is padded to.

The decoder has learned to tell from the padding where speech ends: without it, it repeats itself.
But the padding's states differ only by position, so a few can stand for the rest. A state that
stands for n of them has log n added to its attention scores, and so gets the weight of all n.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pyspeech.tasks.whisper.settings import WINDOW_STATES

SILENT_FRAMES = 10
"""The frames of padding that `encode` needs after the longest utterance, if they fit in 30 s."""


class Memory(NamedTuple):
    """What the decoder attends to. Each row begins with the states of its speech."""

    states: Tensor  # (batch, states, width)
    bias: Tensor  # (batch, 1, 1, states): added to attention scores

    def select(self, rows: Tensor) -> "Memory":
        return Memory(self.states[rows], self.bias[rows])


def choose_positions(speech: Tensor, padding: int, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """The positions to compute, and how many each stands for. Both are (batch, states).

    `speech`, (batch,), counts each utterance's states. Of the `padding` more, half follow the
    speech and an eighth end the window, since the states differ most there. The others are spread
    evenly between, and `offsets`, from 0 to 1, shift them by up to one stride.
    """
    first, last = padding // 2, padding // 8
    spread = padding - first - last
    begin = speech.clamp(max=WINDOW_STATES - padding)[:, None] + first
    stride = (WINDOW_STATES - last - begin).double() / spread
    slots = torch.arange(int(begin.max()) + spread + last)
    place = slots - begin
    sampled = begin + ((place + offsets[:, None]) * stride).long()
    positions = torch.where(place < spread, sampled, WINDOW_STATES - last - spread + place)
    positions = torch.where(place < 0, slots, positions).clamp(max=WINDOW_STATES - 1)
    weights = torch.where((place >= 0) & (place < spread), stride, 1.0) * (place < spread + last)
    return positions, weights.float()


def encode(encoder: Any, mel: Tensor, positions: Tensor, weights: Tensor) -> Memory:
    """Run a `WhisperEncoder` on (batch, bins, frames) features, at these positions only."""
    hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).transpose(1, 2)
    # The convolutions give the same for all of the padding, but for its very end.
    end = hidden.shape[1] - 1
    sources = torch.where(positions == WINDOW_STATES - 1, end, positions.clamp(max=end - 1))
    hidden = hidden.gather(1, sources[..., None].expand(-1, -1, hidden.shape[2]))
    hidden = hidden + encoder.embed_positions.weight[positions]
    hidden = functional.dropout(hidden, encoder.dropout, encoder.training)
    bias = weights.log()[:, None, None, :]
    for layer in encoder.layers:
        hidden = layer(hidden, bias)
    return Memory(encoder.layer_norm(hidden), bias)
