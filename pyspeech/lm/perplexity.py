"""How well a model predicts a text."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyspeech.lm.model import NgramModel
from pyspeech.lm.text import Text


@dataclass(frozen=True)
class Perplexity:
    sentences: int
    words: int
    unknown: int
    log_probability: float
    """To base 10, of the known words and the sentence ends."""

    @classmethod
    def of(cls, model: NgramModel, text: Text) -> Self:
        scores = model.word_scores(text)
        words = len(text.ids) - 2 * text.sentences
        return cls(text.sentences, words, int(np.isnan(scores).sum()), float(np.nansum(scores)))

    @property
    def value(self) -> float:
        predicted = self.words - self.unknown + self.sentences
        return float(np.power(10.0, -self.log_probability / predicted))

    def __str__(self) -> str:
        return (
            f"perplexity {self.value:.2f}, log10 probability {self.log_probability:.2f}, "
            f"sentences {self.sentences}, words {self.words}, "
            f"unknown {self.unknown} ({self.unknown / max(self.words, 1):.2%})"
        )
