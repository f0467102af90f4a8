"""Choosing on dev's lattices: each pass's weights in turn, and then the calibration."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pyspeech.search import tuning
from pyspeech.search.confidence import Calibration
from pyspeech.search.lattice_search import Decoded, LatticeSearch
from pyspeech.search.second_pass import Weights
from pyspeech.storage import atomic
from pyspeech.tasks.base.recognition.lattice_metrics import judge_words
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tasks.base.recognition.settings import RANGES, SearchSettings

log = logging.getLogger(__name__)

# The weights that every pass has.
_SHARED = ("acoustic_scales", "word_penalties")

Utterances = Mapping[str, Decoded]


@dataclass
class LatticeTuner:
    settings: SearchSettings
    folder: Path
    """Dev's, which gets a table of error rates for each pass."""
    references: Mapping[str, Sequence[str]]
    scorer: Scorer
    search: LatticeSearch
    """It gets the weights and the calibration that are chosen."""

    def __post_init__(self) -> None:
        self._axes: Mapping[str, Sequence[float]] = self.settings.axes(*self.settings.tuned)

    def first_pass(self, decode: Callable[[SearchSettings], Utterances]) -> SearchSettings:
        """Only a weight that changes the network's scores needs lattices of its own."""
        middle = self.settings.grid()[0]

        def error_rates(points: Sequence[tuning.Point]) -> list[float]:
            others = [middle.at({n: x for n, x in p.items() if n not in _SHARED}) for p in points]
            rates = {}
            for search in dict.fromkeys(others):
                found = decode(search)
                for number in (n for n, other in enumerate(others) if other == search):
                    weights = Weights(*(points[number][name] for name in _SHARED))
                    paths = {key: each.first_pass.best_path(weights) for key, each in found.items()}
                    rates[number] = self._error_rate(paths)
            return [rates[number] for number in range(len(points))]

        if len(self.settings.grid()) == 1:
            return middle
        return middle.at(self._tune(self._axes, error_rates, "tuning.txt", "Best on dev"))

    def ngram_pass(self, found: Utterances) -> None:
        best = self._rescoring_pass("ngram", found, Weights)
        self.search.second_pass = replace(self.search.second_pass, ngram=best)

    def neural_pass(self, found: Utterances) -> None:
        """The n-gram model's weight stays as its own pass left it."""
        fixed = (self.search.second_pass.ngram or self.search.first_weights).ngram_weight
        best = self._rescoring_pass(
            "neural", found, lambda scale, penalty, weight: Weights(scale, penalty, fixed, weight)
        )
        self.search.second_pass = replace(self.search.second_pass, neural=best)

    def calibrate(self, found: Utterances) -> None:
        rows, right = [], []
        for key, reference in self.references.items():
            words, evidence = self.search.evidence(found[key])
            places, verdicts = judge_words(self.scorer, reference, words)
            rows.append(evidence[places])
            right += verdicts
        if not right:
            log.warning("no word was recognised in dev, so the model gets no confidences")
            return
        calibration = Calibration.fit(np.concatenate(rows), np.array(right))
        self.search.second_pass = replace(self.search.second_pass, calibration=calibration)

    def _error_rate(self, paths: Mapping[str, np.ndarray]) -> float:
        words = {key: self.search.spell(paths[key]) for key in self.references}
        return self.scorer.error_rate(self.references, words)

    def _rescoring_pass(
        self, model: str, found: Utterances, weights: Callable[[float, float, float], Weights]
    ) -> Weights:
        """Start from the axes as the pass before left them."""

        def error_rates(points: Sequence[tuning.Point]) -> list[float]:
            return [
                self._error_rate({key: x.rescored.best_path(each) for key, x in found.items()})
                for each in (weights(*point.values()) for point in points)
            ]

        axes = {name: self._axes[name] for name in _SHARED} | self.settings.axes(f"{model}_weights")
        file, title = f"tuning_{model}.txt", f"Best on dev with the {model} model"
        return weights(*self._tune(axes, error_rates, file, title).values())

    def _tune(
        self,
        axes: Mapping[str, Sequence[float]],
        error_rates: Callable[[Sequence[tuning.Point]], Sequence[float]],
        file: str,
        title: str,
    ) -> tuning.Point:
        tuned = tuning.tune(axes, RANGES, error_rates)
        atomic.write_text(self.folder / file, tuned.table)
        log.info("%s: %s", title, tuning.describe(tuned.best))
        self._axes = tuned.axes
        return tuned.best
