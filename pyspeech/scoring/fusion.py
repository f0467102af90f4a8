"""Score fusion: a weighted sum over back ends that each score a part of the embedding."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspeech.scoring.backend import Backend, BackendSettings
from pyspeech.scoring.verification import Floats


@dataclass(frozen=True)
class Fusion:
    """The parts are consecutive from the embedding's start. Any later values are not scored."""

    backends: Sequence[Backend]
    weights: Sequence[float] = (1.0,)

    @classmethod
    def fit(
        cls, embeddings: Floats, speakers: Sequence[str], size: int, settings: BackendSettings
    ) -> "Fusion":
        """The first `size` values are a network's, and any others the input's statistics."""
        weight = settings.statistics_weight
        weights = (1 - weight, weight) if weight else (1.0,)
        parts = np.hsplit(embeddings, [size])[: len(weights)]
        return cls([Backend.fit(part, speakers, settings) for part in parts], weights)

    def enrol(self, groups: Iterable[Floats]) -> list[Floats]:
        """Each back end's enrolment vector for each (utterances, size) group."""
        ends = np.cumsum([len(backend.mean) for backend in self.backends])
        parts = zip(*(np.hsplit(group, ends)[:-1] for group in groups), strict=True)
        return [backend.enrol(part) for backend, part in zip(self.backends, parts, strict=True)]

    def score(self, enrolled: Sequence[Floats], pairs: NDArray[np.int64]) -> Floats:
        """Score (trials, 2) pairs of enrolled groups."""
        parts = zip(self.backends, enrolled, strict=True)
        return self._fuse([backend.score(part, pairs) for backend, part in parts])

    def identify(self, speakers: Sequence[Floats], tests: Sequence[Floats]) -> NDArray[np.int64]:
        """For each enrolled test, the enrolled speaker that scores highest."""
        blocks = zip(*map(Backend.tables, self.backends, speakers, tests), strict=True)
        return np.concatenate([self._fuse(tables).argmax(axis=1) for tables in blocks])

    def _fuse(self, scores: Sequence[Floats]) -> Floats:
        return np.tensordot(self.weights, np.array(scores), axes=1)

    def record(self) -> dict[str, Any]:
        """The fusion in JSON's types."""
        return {"weights": self.weights, "backends": [each.record() for each in self.backends]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Fusion":
        return cls(list(map(Backend.from_record, record["backends"])), record["weights"])
