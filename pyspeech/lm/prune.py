"""Pruning by relative entropy (Stolcke, 1998)."""

from collections.abc import Iterator, Sequence
from math import log1p

import numpy as np

from pyspeech.errors import UserError
from pyspeech.lm.arpa import END, START
from pyspeech.lm.model import Level, NgramModel, plain, slices
from pyspeech.lm.text import Text


def prune(
    model: NgramModel,
    *,
    threshold: float | None = None,
    max_ngrams: int | None = None,
    texts: Sequence[Text] = (),
) -> NgramModel:
    """Drop the n-grams that matter least, but no 1-gram and no history of an n-gram that stays.

    One goes if its loss alone raises the model's perplexity by a smaller share than `threshold`.
    More go until `max_ngrams` are left, of all orders together.

    The model's own `texts` tell how common each history is. Without them the model does, which
    is worse for Kneser-Ney models, whose lower orders understate common words.
    """
    size = len(model.vocabulary)
    if max_ngrams is not None and max_ngrams < size:
        raise UserError(
            f"cannot prune to {max_ngrams:,} n-grams, as pruning keeps all {size:,} 1-grams; "
            "allow more, or estimate the model with a smaller vocabulary"
        )
    worth = _relative_entropies(model, _counted(model, texts) if texts else _implied(model))
    for order in range(model.order, 2, -1):
        np.maximum.at(worth[order - 2], model.histories(order), worth[order - 1])
    joined = np.concatenate(worth)
    kept = joined >= (-np.inf if threshold is None else log1p(threshold))
    if max_ngrams is not None and np.count_nonzero(kept) > max_ngrams:
        least = np.partition(joined, -max_ngrams)[-max_ngrams]
        kept = joined > least
        # Of equals the first stay, and a history comes before its n-grams.
        kept[np.flatnonzero(joined == least)[: max_ngrams - np.count_nonzero(kept)]] = True
    if kept.all():
        return model

    levels, renumbered = [], np.zeros(1, np.int64)
    masks = np.split(kept, np.cumsum(model.sizes)[:-1])
    for level, mask in zip(model.levels, masks, strict=True):
        histories, words = np.divmod(level.keys[mask], size)
        keys = renumbered[histories] * size + words
        levels.append(Level(keys, level.probabilities[mask], level.backoffs[mask]))
        renumbered = np.cumsum(mask) - 1
    pruned = NgramModel(model.vocabulary, levels)
    pruned.set_backoffs()
    return pruned


def _relative_entropies(model: NgramModel, frequencies: Iterator[np.ndarray]) -> list[np.ndarray]:
    """Give, for each order, the nats by which the loss of each n-gram alone changes the model.

    Without h w, the word w backs off, and the weight of all that back off goes from b to b':

        P(h) [P(w | h) log(P(w | h) / (b' P(w | h'))) + P(backing off | h) log(b / b')]
    """
    entropies = [np.full(len(model.vocabulary), np.inf, np.float32)]
    for order in range(2, model.order + 1):
        histories, joint = model.histories(order), next(frequencies)
        own, lower = plain(model.levels[order - 1].probabilities), model.lower_order(order)
        left, left_below = model.remainders(order, own), model.remainders(order, lower)
        changes = np.empty(len(own), np.float32)
        for block in slices(len(own)):
            history, p, below = histories[block], own[block], lower[block]
            before = left[history] / left_below[history]
            after = (left[history] + p) / (left_below[history] + below)
            change = p * np.log(p / (after * below)) + left[history] * np.log(before / after)
            changes[block] = joint[history] * np.maximum(change, 0)
        entropies.append(changes)
    return entropies


def _implied(model: NgramModel) -> Iterator[np.ndarray]:
    """Give P(h) for histories of each length, by the chain rule."""
    joint = plain(model.levels[0].probabilities)
    joint[model.ids[START]] = joint[model.ids[END]]  # Sentences start as often as they end.
    yield joint
    for order in range(2, model.order):
        joint = joint[model.histories(order)] * plain(model.levels[order - 1].probabilities)
        yield joint


def _counted(model: NgramModel, texts: Sequence[Text]) -> Iterator[np.ndarray]:
    """Give P(h) as the share of the texts' words and sentence ends that follow h."""
    total = sum(len(text.ids) - text.sentences for text in texts)
    for counts in zip(*map(model.occurrences, texts), strict=True):
        yield np.sum(counts, axis=0) / total
