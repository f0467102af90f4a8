"""The LSTM attention decoder."""

import torch
from torch import Tensor, nn

from pyspeech.nn.decoders.attention_scores import AdditiveScore, DotScore, LocationScore, Score
from pyspeech.nn.decoders.base import Decoder, State
from pyspeech.nn.decoders.settings import RecurrentDecoderSettings
from pyspeech.nn.layers import Dropout, length_mask


class RecurrentDecoder(Decoder):
    """Listen, Attend and Spell (Chan et al., 2016): LSTMs fed the previous context vector."""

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
        padding = ~length_mask(lengths, frames)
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
