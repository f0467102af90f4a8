"""The base class of attention decoders, which predict the next token, and their state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pyspeech.nn.decoders.settings import (
    DecoderSettings,
)
from pyspeech.nn.layers import Dropout

END = 0
"""The token that begins and ends every sequence. It is also CTC's blank."""


@dataclass(frozen=True)
class State:
    """What a decoder keeps between steps. The first dimension of every tensor is the batch."""

    fixed: tuple[Tensor, ...]
    """Computed once from the encoder's output. A batch of one is shared by all hypotheses."""
    carried: tuple[Tensor, ...]
    """Updated at each step, with a row for each hypothesis."""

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
        """Scheduled sampling: replace some `tokens` with the argmax of `logits`, other than END."""
        swapped = torch.rand(tokens.shape, device=tokens.device) < self.sampling
        return torch.where(swapped, logits[..., 1:].argmax(dim=-1) + 1, tokens)
