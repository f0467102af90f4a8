"""Greedy and beam search of a transducer, frame by frame and without torch."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyspeech.search.ctc_search import BLANK, LogProbs, best_cells, with_blank_prior
from pyspeech.search.hypothesis import Hypothesis


class Joiner(NamedTuple):
    """The weights of a stateless predictor and a joiner."""

    embeddings: LogProbs  # (context, tokens, width), oldest place first
    weight: LogProbs  # (tokens, width)
    bias: LogProbs  # (tokens,)

    def predict(self, tokens: tuple[int, ...]) -> LogProbs:
        """The prediction, (width,), after these tokens."""
        context = len(self.embeddings)
        last = ((BLANK,) * context + tokens[-context:])[-context:]
        prediction: LogProbs = self.embeddings[np.arange(context), last].sum(axis=0)
        return prediction

    def logits(self, frame: LogProbs, predictions: LogProbs) -> LogProbs:
        """(width,) and (paths, width) to (paths, tokens)."""
        return np.tanh(frame + predictions) @ self.weight.T + self.bias


@dataclass(frozen=True)
class _Prefix:
    """Tokens with their probability over all alignments in the beam, and the best one's frames."""

    tokens: tuple[int, ...]
    frames: tuple[int, ...]
    prediction: LogProbs
    score: float


class TransducerSearch:
    """A frame gives at most one token. A beam of 1 is greedy search."""

    def __init__(self, joiner: Joiner, beam: int, blank_prior: float = 1.0) -> None:
        """The blank's probability is divided by `blank_prior`."""
        self._joiner, self._beam, self._blank_prior = joiner, beam, blank_prior
        self._prefixes = [_Prefix((), (), joiner.predict(()), 0.0)]
        self._frame = 0

    def advance(self, frames: LogProbs) -> None:
        """Take the next frames of the joiner's input, (frames, width)."""
        for frame in frames:
            logits = self._joiner.logits(frame, np.stack([p.prediction for p in self._prefixes]))
            so_far = np.array([[prefix.score] for prefix in self._prefixes])
            scores = so_far + with_blank_prior(logits, self._blank_prior)
            self._merge(scores)
            rows, tokens = best_cells(scores, self._beam)
            self._prefixes = [
                self._extended(self._prefixes[row], token, float(scores[row, token]))
                for row, token in zip(rows.tolist(), tokens.tolist(), strict=True)
            ] or self._prefixes  # Nothing is possible only if the network gave NaN.
            self._frame += 1

    def best(self) -> Hypothesis[int]:
        """The likeliest tokens so far."""
        best = self._prefixes[0]
        return Hypothesis(list(best.tokens), best.score, times=[(n, n + 1) for n in best.frames])

    def _merge(self, scores: LogProbs) -> None:
        """A prefix and a blank spell the same as its parent and its last token, so add the two."""
        row_of = {prefix.tokens: row for row, prefix in enumerate(self._prefixes)}
        for tokens, row in row_of.items():
            if tokens and tokens[:-1] in row_of:
                worse, better = sorted(
                    [(row, BLANK), (row_of[tokens[:-1]], tokens[-1])], key=scores.item
                )
                scores[better], scores[worse] = np.logaddexp(scores[better], scores[worse]), -np.inf

    def _extended(self, prefix: _Prefix, token: int, score: float) -> _Prefix:
        if token == BLANK:
            return replace(prefix, score=score)
        tokens = (*prefix.tokens, token)
        return _Prefix(tokens, (*prefix.frames, self._frame), self._joiner.predict(tokens), score)


def transducer_search(
    joiner: Joiner, frames: LogProbs, beam: int, blank_prior: float = 1.0
) -> Hypothesis[int]:
    """The likeliest tokens of a whole utterance."""
    search = TransducerSearch(joiner, beam, blank_prior)
    search.advance(frames)
    return search.best()
