"""Static interpolation: one back-off model that stands for a weighted sum of several."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from pyspeech.errors import UserError
from pyspeech.lm.arpa import START
from pyspeech.lm.model import Level, NgramModel, plain, slices
from pyspeech.lm.text import START_ID, Text
from pyspeech.lm.vocabulary import is_unknown

_MAX_ITERATIONS = 1000
_CONVERGED = 1e-6
# A model with no weight would leave the words that it alone has with no probability.
_LEAST_WEIGHT = 1e-4


def mix(models: Sequence[NgramModel], weights: Sequence[float]) -> NgramModel:
    """Give each n-gram of any model the weighted sum of their probabilities for it.

    A model gives none to a word that it lacks. The weights are scaled to sum to one.
    """
    check_weights(weights, len(models))
    # The models may spell the unknown word differently: the first spelling serves for all.
    unknowns = [word for model in models for word in model.vocabulary if is_unknown(word)]
    spellings = [
        [unknowns[0] if i == model.unknown_id else word for i, word in enumerate(model.vocabulary)]
        if unknowns and unknowns[0] not in model.ids
        else model.vocabulary
        for model in models
    ]
    mixed = NgramModel(sorted(set().union(*spellings)), [])
    parts = [_Part(model, mixed, words) for model, words in zip(models, spellings, strict=True)]
    for order in range(1, max(model.order for model in models) + 1):
        owned = [part.keys(order) for part in parts]
        keys = np.sort(np.concatenate(owned), kind="stable")
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        total = np.zeros(len(keys))
        for part, own, weight in zip(parts, owned, weights, strict=True):
            total += weight / sum(weights) * part.probabilities(order, keys, own)
        if order == 1:
            total[mixed.ids[START]] = 0
        mixed.levels.append(Level.of(keys, total))
    mixed.set_backoffs()
    return mixed


def check_weights(weights: Sequence[float], models: int) -> None:
    if len(weights) != models or not (isfinite(sum(weights)) and min(weights) > 0):
        raise UserError(
            f"expected a weight above zero for each of the {models} models, not "
            + " ".join(f"{weight:g}" for weight in weights)
        )


def best_weights(models: Sequence[NgramModel], dev: Text) -> list[float]:
    """Find by EM the weights under which dev is likeliest, without words that no model has."""
    scores = np.stack([model.word_scores(dev) for model in models], axis=1)[dev.ids != START_ID]
    probabilities = np.nan_to_num(plain(scores[~np.isnan(scores).all(axis=1)]))
    weights = np.full(len(models), 1 / len(models))
    for _ in range(_MAX_ITERATIONS):
        gains = (probabilities / (probabilities @ weights)[:, None]).mean(axis=0)
        before, weights = weights, weights * gains
        if np.abs(weights - before).max() < _CONVERGED:
            break
    weights = np.maximum(weights, _LEAST_WEIGHT)
    return [float(weight) for weight in weights / weights.sum()]


class _Part:
    """One of the models, in terms of the mixed one as that grows an order at a time."""

    def __init__(self, model: NgramModel, mixed: NgramModel, spellings: Sequence[str]) -> None:
        self._model, self._mixed = model, mixed
        self._to_mixed = np.array([mixed.ids[word] for word in spellings])
        self._from_mixed = np.full(len(mixed.vocabulary), model.unknown_id, np.int32)
        self._from_mixed[self._to_mixed] = np.arange(len(spellings))
        self._known = np.zeros(len(mixed.vocabulary), bool)
        self._known[self._to_mixed] = True
        self._places = np.zeros(1, np.int64)  # Of its n-grams of the last order, among all.

    def keys(self, order: int) -> np.ndarray:
        """The keys that its n-grams have in the mixed model."""
        if order > self._model.order:
            return np.zeros(0, np.int64)
        histories, words = np.divmod(self._model.levels[order - 1].keys, len(self._to_mixed))
        keys: np.ndarray = self._places[histories] * len(self._known) + self._to_mixed[words]
        return keys

    def probabilities(self, order: int, keys: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Its plain probabilities for all `keys`, among which are its `own`."""
        probabilities = np.zeros(len(keys))
        backed_off = self._known[keys % len(self._known)]
        if len(own):
            self._places = np.searchsorted(keys, own)
            probabilities[self._places] = plain(self._model.levels[order - 1].probabilities)
            backed_off[self._places] = False
        places = np.flatnonzero(backed_off)
        for block in slices(len(places)):
            ngrams = self._from_mixed[self._mixed.ngrams(order, keys[places[block]])]
            probabilities[places[block]] = plain(self._model.conditional(ngrams))
        return probabilities
