"""Estimation of n-gram models by interpolated Kneser-Ney smoothing."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log10
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.graphs.arpa import END, NEVER, START, Model, Ngram


def estimate(sentences: Iterable[Sequence[str]], order: int, arpa: Path) -> None:
    """Write a model of the sentences' words, with every n-gram up to `order`, as an ARPA file.

    With c the counts that `_count` gives, h a history, h' that without its oldest word, and N(h)
    the number of different words after h (Chen and Goodman, 1998):

        P(w | h) = (c(h w) - D) / c(h) + D N(h) / c(h) * P(w | h')

    The factor on P(w | h') is h's back-off weight. Below the unigrams, P is uniform.
    """
    levels = _count(sentences, order)
    if len(levels[0]) < 2:
        raise UserError(f"cannot estimate {arpa}: the transcripts hold no words")
    probabilities: dict[Ngram, float] = {(): 1 / len(levels[0])}
    backoffs: dict[Ngram, float] = {}
    for counts in levels:
        discount = _discount(counts)
        totals: Counter[Ngram] = Counter()
        for ngram, count in counts.items():
            totals[ngram[:-1]] += count
        for history, followers in Counter(ngram[:-1] for ngram in counts).items():
            backoffs[history] = discount * followers / totals[history]
        for ngram, count in counts.items():
            own = (count - discount) / totals[ngram[:-1]]
            probabilities[ngram] = own + backoffs[ngram[:-1]] * probabilities[ngram[1:]]
    Model(
        {(START,): NEVER} | {ngram: log10(p) for ngram, p in probabilities.items() if ngram},
        {history: log10(weight) for history, weight in backoffs.items() if history},
    ).write(arpa)


def _count(sentences: Iterable[Sequence[str]], order: int) -> list[Counter[Ngram]]:
    """Count n-grams of each length from 1 up.

    The longest, and those that start a sentence, count their occurrences. The others count the
    different words that precede them.
    """
    levels: list[Counter[Ngram]] = [Counter() for _ in range(order)]
    for sentence in sentences:
        words = (START, *(word for word in sentence if word not in (START, END)), END)
        for end in range(2, len(words) + 1):
            ngram = words[max(end - order, 0) : end]
            levels[len(ngram) - 1][ngram] += 1
    for index in range(order - 1, 0, -1):
        levels[index - 1].update(ngram[1:] for ngram in levels[index])
    return levels


def _discount(counts: Counter[Ngram]) -> float:
    """Ney's discount, from the n-grams seen once and twice; 0.5 if either count is zero."""
    seen = Counter(counts.values())
    return seen[1] / (seen[1] + 2 * seen[2]) if seen[1] and seen[2] else 0.5
