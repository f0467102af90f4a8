"""Attention decoders: from an encoder's output and the tokens so far to the next token."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from pyspeech.nn.attention import AdditiveScore, DotScore, LocationScore, MultiHeadAttention, Score
from pyspeech.nn.layers import Dropout, add_positions, feed_forward, real_frames
from pyspeech.nn.settings import (
    DecoderSettings,
    RecurrentDecoderSettings,
    TransformerDecoderSettings,
)

END = 0
"""The token that begins and ends every sequence. It is also CTC's blank."""


@dataclass(frozen=True)
class State:
    """What a decoder keeps between steps. The first dimension of every tensor is the batch."""

    fixed: tuple[Tensor, ...]
    """Made once from the memory. A batch of one serves any number of hypotheses."""
    carried: tuple[Tensor, ...]
    """Made anew by each step, with a row for each hypothesis."""

    def select(self, rows: Tensor) -> "State":
        """Keep, repeat and reorder the hypotheses of one utterance."""
        return State(self.fixed, tuple(part.index_select(0, rows) for part in self.carried))


class Decoder(nn.Module, ABC):
    """Predicts each token from the ones before it and the memory, which is an encoder's output."""

    def __init__(self, vocabulary: int, width: int, settings: DecoderSettings) -> None:
        super().__init__()
        self.sampling = settings.sampling
        self.embed = nn.Sequential(
            nn.Embedding(vocabulary, width), Dropout(settings.embedding_dropout)
        )

    @abstractmethod
    def start(self, memory: Tensor, lengths: Tensor) -> State:
        """The state before any token, from (batch, frames, width) and (batch,)."""

    @abstractmethod
    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Take the latest tokens, (batch,), and give logits of the next: (batch, vocabulary)."""

    def forward(self, memory: Tensor, lengths: Tensor, tokens: Tensor) -> Tensor:
        """Teacher forcing: logits (batch, steps, vocabulary) of what follows each of `tokens`.

        `tokens`, (batch, steps), begin with END and are padded with it.
        """
        state = self.start(memory, lengths)
        steps: list[Tensor] = []
        for latest in tokens.unbind(dim=1):
            if steps and self.training and self.sampling:
                latest = self.sample(latest, steps[-1])
            logits, state = self.step(latest, state)
            steps.append(logits)
        return torch.stack(steps, dim=1)

    def sample(self, tokens: Tensor, logits: Tensor) -> Tensor:
        """Scheduled sampling: swap some `tokens` for the best real tokens of `logits`."""
        swapped = torch.rand(tokens.shape, device=tokens.device) < self.sampling
        return torch.where(swapped, logits[..., 1:].argmax(dim=-1) + 1, tokens)


class RecurrentDecoder(Decoder):
    """Listen, Attend and Spell (Chan et al., 2016): LSTM cells that are fed what they last read."""

    def __init__(
        self, memory_width: int, vocabulary: int, settings: RecurrentDecoderSettings
    ) -> None:
        super().__init__(vocabulary, settings.width, settings)
        self.width = width = settings.width
        self.cells = nn.ModuleList(
            nn.LSTMCell(width if layer else width + memory_width, width)
            for layer in range(settings.layers)
        )
        sizes = memory_width, width, settings.attention_width
        self.score: Score
        if settings.attention == "location":
            self.score = LocationScore(*sizes, settings.location_reach)
        else:
            self.score = DotScore(*sizes) if settings.attention == "dot" else AdditiveScore(*sizes)
        self.dropout = Dropout(settings.dropout)
        self.output = nn.Linear(width + memory_width, vocabulary)

    def start(self, memory: Tensor, lengths: Tensor) -> State:
        batch, frames, _ = memory.shape
        padding = ~real_frames(lengths, frames)
        weights = memory.new_zeros(batch, frames)
        weights[:, 0] = 1
        context = torch.zeros_like(memory[:, 0])
        cells = [memory.new_zeros(batch, self.width)] * (2 * len(self.cells))
        return State((memory, self.score.key(memory), padding), (weights, context, *cells))

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        memory, keys, padding = state.fixed
        weights, context, *before = state.carried
        hidden = torch.cat([self.embed(tokens), context], dim=1)
        after = []
        for layer, cell in enumerate(self.cells):
            hidden, stored = cell(hidden, (before[2 * layer], before[2 * layer + 1]))
            after += [hidden, stored]
        weights = self.score(keys, hidden, weights).masked_fill(padding, -torch.inf).softmax(dim=1)
        context = (weights[:, None] @ memory)[:, 0]
        logits = self.output(self.dropout(torch.cat([hidden, context], dim=1)))
        return logits, State(state.fixed, (weights, context, *after))


class TransformerDecoder(Decoder):
    """The decoder of Vaswani et al. (2017), normalised before each branch.

    The memory gets positions too: a convolutional or recurrent encoder's output has none to go by.
    """

    def __init__(
        self, memory_width: int, vocabulary: int, settings: TransformerDecoderSettings
    ) -> None:
        super().__init__(vocabulary, settings.width, settings)
        self.width = settings.width
        self.blocks = nn.ModuleList(_Block(memory_width, settings) for _ in range(settings.layers))
        self.output = nn.Sequential(nn.LayerNorm(self.width), nn.Linear(self.width, vocabulary))

    def start(self, memory: Tensor, lengths: Tensor) -> State:
        real = real_frames(lengths, memory.shape[1])[:, None, None]
        memory = add_positions(memory)
        sources = [cast(_Block, block).to_memory.key_value(memory) for block in self.blocks]
        nothing = memory.new_zeros(len(memory), 0, 2 * self.width)
        return State((real, *sources), (nothing,) * len(self.blocks))

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        logits, state = self._advance(tokens[:, None], state)
        return logits[:, 0], state

    def forward(self, memory: Tensor, lengths: Tensor, tokens: Tensor) -> Tensor:
        state = self.start(memory, lengths)
        if self.training and self.sampling:
            # All steps run at once, so guesses take a pass of their own (Mihaylova and Martins,
            # 2019).
            with torch.no_grad():
                guesses, _ = self._advance(tokens, state)
            tokens = torch.cat([tokens[:, :1], self.sample(tokens[:, 1:], guesses[:, :-1])], dim=1)
        return self._advance(tokens, state)[0]

    def _advance(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Take several steps at once: (batch, steps) to (batch, steps, vocabulary)."""
        real, *sources = state.fixed
        done, steps = state.carried[0].shape[1], tokens.shape[1]
        earlier = real.new_ones(steps, done + steps).tril(done) if steps > 1 else None
        hidden = add_positions(self.embed(tokens), first=done)
        pasts = []
        for block, past, source in zip(self.blocks, state.carried, sources, strict=True):
            hidden, past = block(hidden, past, earlier, source, real)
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
        self, hidden: Tensor, past: Tensor, earlier: Tensor | None, source: Tensor, real: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Give the new `hidden`, (batch, steps, width), and `past` extended by these steps.

        `past` and `source` are the keys and values of the tokens and of the memory; `earlier`
        and `real` are their masks.
        """
        normalised = self.tokens_norm(hidden)
        past = torch.cat([past, self.to_tokens.key_value(normalised)], dim=1)
        hidden = hidden + self.dropout(self.to_tokens(normalised, past, earlier))
        hidden = hidden + self.dropout(self.to_memory(self.memory_norm(hidden), source, real))
        return hidden + self.dropout(self.feed_forward(hidden)), past
