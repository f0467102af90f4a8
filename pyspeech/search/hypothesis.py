"""What a search finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

MAX_NBEST = 1000

Symbol = TypeVar("Symbol", int, str)


@dataclass(frozen=True)
class Hypothesis(Generic[Symbol]):
    """Scores are natural logarithms, and higher is better. None stands for what is not known."""

    symbols: Sequence[Symbol]
    """Words, or the ids of tokens."""
    acoustic_score: float | None
    """The network's score of the symbols, without any acoustic scale or token bonus."""
    language_score: float | None = 0.0
    """The graph's score, without any word penalty. It is 0 in a search with no language model."""
    times: Sequence[tuple[int, int]] | None = None
    """Each symbol's first frame of the network's output, and the frame after its last."""
    confidences: Sequence[float] | None = None
    """For each symbol, from 0 to 1."""
    score: float | None = None
    """What a lattice's sentences are ranked by: both scores under the weights, less penalties."""
    nbest: "Sequence[Hypothesis[Symbol]]" = ()
    """If asked for: the best distinct sentences, beginning with this one."""

    def as_words(self, words: Sequence[str]) -> "Hypothesis[str]":
        """The words that these tokens spell, with the same scores."""
        return Hypothesis(words, self.acoustic_score, self.language_score)
