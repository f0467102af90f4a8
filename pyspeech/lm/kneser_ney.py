"""Estimation by interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998).

With h a history, h' that without its oldest word, and D a discount that depends on the count:

    P(w | h) = (c(h w) - D) / c(h) + b(h) P(w | h')

The back-off weight b(h) is all that discounts and cut-offs take from the words after h. Below the
1-grams, P is uniform. The longest n-grams, and those that start a sentence, count their
occurrences. The others count the different words that precede them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pyspeech.errors import UserError
from pyspeech.lm.arpa import MAX_NGRAMS, MAX_ORDER, START
from pyspeech.lm.model import ABSENT, Level, NgramModel, logarithm
from pyspeech.lm.text import Text

# A discount's estimate divides by a count of counts, and is mostly noise if that is less.
_ENOUGH = 10


@dataclass(frozen=True, eq=False)
class _Counts:
    """The different n-grams of one order."""

    keys: np.ndarray
    occurrences: np.ndarray
    suffixes: np.ndarray
    """The index in the order below of each n-gram without its first word."""


def estimate(
    text: Text, order: int, min_counts: Sequence[int] = (), *, modified: bool = True
) -> NgramModel:
    """Estimate a model of all `text.words`, even those that never occur.

    `min_counts` says how often a 2-gram, a 3-gram and so on must occur to be kept. Its last value
    holds for higher orders too. If not `modified`, all counts of an order have one discount.
    """
    check_settings(order, min_counts)
    if len(text.ids) == 2 * text.sentences:
        raise UserError("cannot estimate a language model: the text holds no words")
    vocabulary = sorted(text.words)
    ids = {word: number for number, word in enumerate(vocabulary)}
    words = np.array([ids[word] for word in text.words], np.int32)[text.ids]
    size = len(vocabulary)
    counted = _count(words, size, ids[START], order)

    levels: list[Level] = []
    lower, kept_below = np.array([1 / (size - 1)]), np.ones(1, bool)
    while counted:
        own = counted.pop(0)
        counts = own.occurrences
        if counted:
            preceding = np.bincount(counted[0].suffixes, minlength=len(counts))
            counts = np.where(preceding > 0, preceding, counts)
        least = min_counts[: len(levels)][-1] if levels and min_counts else 0
        kept = own.occurrences >= least
        histories = own.keys // size
        totals = np.bincount(histories, counts, len(lower))
        taken = discounts(counts)[np.minimum(counts, 3 if modified else 1)]
        shares = kept * (counts - taken) / totals[histories]
        backoffs = 1 - np.bincount(histories, shares, len(lower))
        lower = shares + backoffs[histories] * lower[own.suffixes]
        if levels:
            levels[-1].backoffs[:] = logarithm(backoffs[kept_below])
        else:
            lower[ids[START]] = 0
        renumbered = (np.cumsum(kept_below) - 1)[histories[kept]]
        levels.append(Level.of(renumbered * size + own.keys[kept] % size, lower[kept]))
        kept_below = kept
    return NgramModel(vocabulary, levels)


def check_settings(order: int, min_counts: Sequence[int]) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise UserError(f"the order must be from 1 to {MAX_ORDER}, not {order}")
    if len(min_counts) >= order:
        raise UserError(
            f"the minimum counts begin with that of 2-grams, so a model of order {order} "
            f"takes at most {order - 1}, not {len(min_counts)}"
        )
    if any(low > high for low, high in pairwise([1, *min_counts])):
        raise UserError(
            "the minimum counts must be at least 1, and must not fall as the order rises: "
            + " ".join(map(str, min_counts))
        )


def discounts(counts: np.ndarray) -> np.ndarray:
    """Give what is taken from a count of 0, 1, 2, and 3 or more.

    With n(k) n-grams of count k, and Y = n(1) / (n(1) + 2 n(2)), it is k - (k + 1) Y n(k+1) / n(k).
    Where n-grams are too few for that, or it is not positive, the discount before serves again.
    The first is Y, or a half without n-grams of counts 1 and 2.
    """
    seen = np.bincount(np.minimum(counts, 5), minlength=5)
    first = seen[1] / (seen[1] + 2 * seen[2]) if seen[1] and seen[2] else 0.5
    found = [0.0, first]
    for count in (2, 3):
        enough = seen[1 : count + 2].min() >= _ENOUGH
        discount = count - (count + 1) * first * seen[count + 1] / seen[count] if enough else 0
        found.append(discount if discount > 0 else found[-1])
    return np.array(found)


def _count(words: np.ndarray, size: int, start: int, order: int) -> list[_Counts]:
    """Count each order up to this one, or to the longest that a sentence has."""
    predicted = words != start
    occurrences = np.bincount(words[predicted], minlength=size)
    counted = [_Counts(np.arange(size), occurrences, np.zeros(size, np.int32))]
    indices = words  # Of the n-gram that ends at each token.
    for _ in range(1, order):
        ends = np.flatnonzero(predicted[1:] & (indices[:-1] != ABSENT)).astype(np.int32) + 1
        if len(ends) == 0:
            break
        keys = indices[ends - 1].astype(np.int64) * size + words[ends]
        ends = ends[np.argsort(keys)]
        keys.sort()
        new = np.append(True, keys[1:] != keys[:-1])
        firsts = np.flatnonzero(new)
        occurrences = np.diff(firsts, append=len(keys)).astype(np.int32)
        counted.append(_Counts(keys[firsts], occurrences, indices[ends[firsts]]))
        if sum(len(each.keys) for each in counted) > MAX_NGRAMS:
            raise UserError(
                f"up to order {len(counted)}, the text has more n-grams than the limit of "
                f"{MAX_NGRAMS:,}; use a lower order, or less text"
            )
        indices = np.full(len(words), ABSENT, np.int32)
        indices[ends] = np.cumsum(new, dtype=np.int32) - 1
    return counted
