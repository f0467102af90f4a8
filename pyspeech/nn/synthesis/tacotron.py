"""Tacotron 2 (Shen et al., 2018), with dropout in place of zoneout."""

import torch
from torch import Tensor, nn

from pyspeech.nn.decoders.attention_scores import LocationScore
from pyspeech.nn.decoders.base import State
from pyspeech.nn.encoders.recurrent import Bidirectional
from pyspeech.nn.layers import Dropout
from pyspeech.nn.synthesis.base import Synthesizer
from pyspeech.nn.synthesis.settings import TacotronSettings


class Tacotron(Synthesizer):
    """The first LSTM gives attention queries. The second has no feedback, so it runs unrolled."""

    def __init__(self, vocabulary: int, bins: int, settings: TacotronSettings) -> None:
        width, memory_width = settings.width, 2 * settings.encoder_width
        super().__init__(vocabulary, bins, width + memory_width, settings)
        self.encoder = Bidirectional(settings.channels, settings.encoder_width, nn.LSTM)
        self.steer = nn.LSTMCell(settings.prenet_width + memory_width, width)
        self.score = LocationScore(
            memory_width, width, settings.attention_width, settings.location_reach
        )
        self.speak = nn.LSTM(width + memory_width, width, batch_first=True)
        self.dropout = Dropout(settings.dropout)

    def start(self, embedded: Tensor, real: Tensor) -> State:
        memory = self.encoder(embedded, real)
        weights = memory.new_zeros(real.shape)
        weights[:, 0] = 1
        cells = [memory.new_zeros(len(memory), self.steer.hidden_size)] * 4
        return State((memory, self.score.key(memory), ~real), (weights, memory[:, 0], *cells))

    def advance(self, heard: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        memory, keys, padding = state.fixed
        weights, context, query, stored, *upper = state.carried
        steps = []
        for latest in heard.unbind(dim=1):
            query, stored = self.steer(torch.cat([latest, context], dim=1), (query, stored))
            weights = self.score(keys, query, weights).masked_fill(padding, -torch.inf).softmax(1)
            context = (weights[:, None] @ memory)[:, 0]
            steps.append((query, context, weights))
        queries, contexts, attention = (torch.stack(x, dim=1) for x in zip(*steps, strict=True))
        lower = torch.cat([self.dropout(queries), contexts], dim=2)
        hidden, upper = self.speak(lower, tuple(part[None] for part in upper))
        carried = (weights, context, query, stored, *(part[0] for part in upper))
        output = torch.cat([self.dropout(hidden), contexts], dim=2)
        return output, attention, State(state.fixed, carried)
