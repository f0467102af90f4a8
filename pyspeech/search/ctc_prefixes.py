"""CTC's score for a hypothesis that grows token by token (Watanabe et al., 2017)."""

import numpy as np
from numpy.typing import NDArray

from pyspeech.search.ctc_search import BLANK, LogProbs

# Keeps running sums of log posteriors finite, and posteriors within float64's range.
_FLOOR = -300.0


class PrefixScorer:
    """Follows a search's hypotheses, from the empty one, over log posteriors (frames, vocabulary).

    Nothing loops over frames. Scoring every next token is one matrix product, and the forward
    recursion, needed only for the hypotheses that the search keeps, is a running sum.
    """

    def __init__(self, log_probs: LogProbs) -> None:
        self._log_probs = np.maximum(log_probs.T, _FLOOR, dtype=np.float64, order="C")
        self._probs = np.exp(self._log_probs)
        self._last = np.array([BLANK])
        # (hypotheses, frames + 1): the log probability that the first t frames spell a hypothesis,
        # by all paths and by those that end in a blank.
        self._total: LogProbs = np.append(0.0, self._log_probs[BLANK].cumsum())[None]
        self._in_blank = self._total

    def scores(self) -> LogProbs:
        """(hypotheses, vocabulary): log P(the output begins with the hypothesis, then the token).

        The blank's column holds log P(the output is the hypothesis and no more).
        """
        peak = self._total.max(axis=1, keepdims=True)
        sums = np.exp(self._total[:, :-1] - peak) @ self._probs.T
        # A token can follow itself only across a blank.
        repeats = np.exp(self._in_blank[:, :-1] - peak) * self._probs[self._last]
        sums[np.arange(len(sums)), self._last] = repeats.sum(axis=1)
        with np.errstate(divide="ignore"):
            scores: LogProbs = np.log(sums) + peak
        scores[:, BLANK] = self._total[:, -1]
        return scores

    def extend(self, rows: NDArray[np.intp], tokens: NDArray[np.intp]) -> None:
        """Go on with the hypotheses of `rows`, each followed by a token whose score is finite."""
        repeats = (tokens == self._last[rows])[:, None]
        ready = np.where(repeats, self._in_blank[rows], self._total[rows])
        in_token = _enter_and_stay(ready, self._log_probs[tokens])
        self._in_blank = _enter_and_stay(in_token, self._log_probs[[BLANK]])
        self._total, self._last = np.logaddexp(self._in_blank, in_token), tokens


def _enter_and_stay(ready: LogProbs, emitted: LogProbs) -> LogProbs:
    """Solve y[t + 1] = (y[t] + ready[t]) × emitted[t] from y[0] = 0, in logarithms, row by row.

    With c[t] the product of emitted[:t], y[t + 1] = c[t + 1] × the sum of (ready / c)[: t + 1].
    """
    products = emitted.cumsum(axis=1)
    entries = ready[:, :-1] - (products - emitted)
    solved = np.full_like(ready, -np.inf)
    solved[:, 1:] = products + np.logaddexp.accumulate(entries, axis=1)
    return solved
