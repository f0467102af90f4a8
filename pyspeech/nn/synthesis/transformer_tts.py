"""Transformer TTS (Li et al., 2019), with pre-norm blocks."""

from typing import cast

import torch
from torch import Tensor, nn

from pyspeech.nn.attention import MultiHeadAttention
from pyspeech.nn.decoders.base import State
from pyspeech.nn.layers import Dropout, add_positions, feed_forward
from pyspeech.nn.synthesis.base import Synthesizer
from pyspeech.nn.synthesis.settings import TransformerTtsSettings


class TransformerTts(Synthesizer):
    """It reports the mean of each block's first head, so guided attention spares the others."""

    def __init__(self, vocabulary: int, bins: int, settings: TransformerTtsSettings) -> None:
        width = settings.width
        super().__init__(vocabulary, bins, width, settings)
        self.place_tokens = _ScaledPositionalEncoding(settings.channels, width)
        self.place_frames = _ScaledPositionalEncoding(settings.prenet_width, width)
        sizes = width, settings.heads, settings.inner_width, settings.dropout
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(*sizes, batch_first=True, norm_first=True)
            for _ in range(settings.encoder_layers)
        )
        self.decoder = nn.ModuleList(_Block(settings) for _ in range(settings.layers))
        self.memory_norm, self.norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def start(self, embedded: Tensor, real: Tensor) -> State:
        memory = self.place_tokens(embedded, first=0)
        for block in self.encoder:
            memory = block(memory, src_key_padding_mask=~real)
        memory = self.memory_norm(memory)
        texts = [cast(_Block, block).to_text.key_value(memory) for block in self.decoder]
        return State((real[:, None, None], *texts), tuple(text[:, :0] for text in texts))

    def advance(self, heard: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        real, *texts = state.fixed
        hidden = self.place_frames(heard, first=state.carried[0].shape[1])
        pasts, attention = [], []
        for block, past, text in zip(self.decoder, state.carried, texts, strict=True):
            hidden, past, weights = block(hidden, past, text, real)
            pasts.append(past)
            attention.append(weights)
        return self.norm(hidden), torch.stack(attention).mean(0), State(state.fixed, tuple(pasts))


class _ScaledPositionalEncoding(nn.Module):
    """A projection plus positional encodings, whose scale is learned for tokens and for frames."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.project, self.scale = nn.Linear(inputs, width), nn.Parameter(torch.ones(1))

    def forward(self, hidden: Tensor, first: int) -> Tensor:
        hidden = self.project(hidden)
        placed: Tensor = hidden + self.scale * add_positions(torch.zeros_like(hidden[:1]), first)
        return placed


class _GuidedAttention(MultiHeadAttention):
    def first_head(self, hidden: Tensor, keys_values: Tensor, mask: Tensor) -> Tensor:
        """The weights, (batch, steps, tokens), that the fused kernel of `forward` never shows."""
        size = hidden.shape[-1] // self.heads
        scores: Tensor = self.query(hidden)[..., :size] @ keys_values[..., :size].mT / size**0.5
        return scores.masked_fill(~mask[:, 0], -torch.inf).softmax(-1)


class _Block(nn.Module):
    def __init__(self, settings: TransformerTtsSettings) -> None:
        super().__init__()
        width, heads = settings.width, settings.heads
        self.past_norm, self.to_past = nn.LayerNorm(width), MultiHeadAttention(width, heads, width)
        self.text_norm, self.to_text = nn.LayerNorm(width), _GuidedAttention(width, heads, width)
        self.feed_forward = feed_forward(width, settings.inner_width, nn.ReLU())
        self.dropout = Dropout(settings.dropout)

    def forward(
        self, hidden: Tensor, past: Tensor, text: Tensor, real: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Give the new `hidden`, (batch, steps, width), `past` with these steps, and attention.

        `past` and `text` are keys and values; `real` masks the text.
        """
        done, query = past.shape[1], self.past_norm(hidden)
        past = torch.cat([past, self.to_past.key_value(query)], dim=1)
        causal_mask = real.new_ones(hidden.shape[1], past.shape[1]).tril(done)
        hidden = hidden + self.dropout(self.to_past(query, past, causal_mask))
        query = self.text_norm(hidden)
        hidden = hidden + self.dropout(self.to_text(query, text, real))
        hidden = hidden + self.dropout(self.feed_forward(hidden))
        return hidden, past, self.to_text.first_head(query, text, real)
