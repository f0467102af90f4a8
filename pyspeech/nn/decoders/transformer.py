"""The Transformer decoder."""

from typing import cast

import torch
from torch import Tensor, nn

from pyspeech.nn.attention import MultiHeadAttention
from pyspeech.nn.decoders.base import Decoder, State
from pyspeech.nn.decoders.settings import TransformerDecoderSettings
from pyspeech.nn.layers import Dropout, add_positions, feed_forward, length_mask


class TransformerDecoder(Decoder):
    """The decoder of Vaswani et al. (2017), with pre-norm blocks.

    Positional encodings are also added to the encoder's output, since that of a convolutional or
    recurrent encoder has none.
    """

    def __init__(
        self, memory_width: int, vocabulary: int, settings: TransformerDecoderSettings
    ) -> None:
        super().__init__(vocabulary, settings.width, settings)
        self.width = settings.width
        self.blocks = nn.ModuleList(_Block(memory_width, settings) for _ in range(settings.layers))
        self.output = nn.Sequential(nn.LayerNorm(self.width), nn.Linear(self.width, vocabulary))

    def start(self, memory: Tensor, lengths: Tensor) -> State:
        mask = length_mask(lengths, memory.shape[1])[:, None, None]
        memory = add_positions(memory)
        sources = [cast(_Block, block).to_memory.key_value(memory) for block in self.blocks]
        nothing = memory.new_zeros(len(memory), 0, 2 * self.width)
        return State((mask, *sources), (nothing,) * len(self.blocks))

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        logits, state = self._advance(tokens[:, None], state)
        return logits[:, 0], state

    def forward(self, memory: Tensor, lengths: Tensor, tokens: Tensor) -> Tensor:
        state = self.start(memory, lengths)
        if self.training and self.sampling:
            # All steps run in parallel, so scheduled sampling needs a first pass for its
            # predictions (Mihaylova and Martins, 2019).
            with torch.no_grad():
                predictions, _ = self._advance(tokens, state)
            tokens = torch.cat(
                [tokens[:, :1], self.sample(tokens[:, 1:], predictions[:, :-1])], dim=1
            )
        return self._advance(tokens, state)[0]

    def _advance(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Take several steps at once: (batch, steps) to (batch, steps, vocabulary)."""
        mask, *sources = state.fixed
        done, steps = state.carried[0].shape[1], tokens.shape[1]
        causal_mask = mask.new_ones(steps, done + steps).tril(done) if steps > 1 else None
        hidden = add_positions(self.embed(tokens), first=done)
        pasts = []
        for block, past, source in zip(self.blocks, state.carried, sources, strict=True):
            hidden, past = block(hidden, past, causal_mask, source, mask)
            pasts.append(past)
        return self.output(hidden), State(state.fixed, tuple(pasts))


class _Block(nn.Module):
    def __init__(self, memory_width: int, settings: TransformerDecoderSettings) -> None:
        super().__init__()
        width = settings.width
        self.tokens_norm, self.memory_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.to_tokens = MultiHeadAttention(width, settings.heads, width)
        self.to_memory = MultiHeadAttention(width, settings.heads, memory_width)
        self.feed_forward = feed_forward(width, settings.inner_width, nn.ReLU())
        self.dropout = Dropout(settings.dropout)

    def forward(
        self, hidden: Tensor, past: Tensor, causal_mask: Tensor | None, source: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Give the new `hidden`, (batch, steps, width), and `past` extended by these steps.

        `past` and `source` are the cached keys and values of the tokens and of the encoder's
        output. `causal_mask` and `mask` are their masks.
        """
        normalised = self.tokens_norm(hidden)
        past = torch.cat([past, self.to_tokens.key_value(normalised)], dim=1)
        hidden = hidden + self.dropout(self.to_tokens(normalised, past, causal_mask))
        hidden = hidden + self.dropout(self.to_memory(self.memory_norm(hidden), source, mask))
        return hidden + self.dropout(self.feed_forward(hidden)), past
