"""From speaker embeddings to scores: centring, LDA, cosine or PLDA, and adaptive S-norm."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from pyspeech.scoring.plda import Plda, Scatter, lda
from pyspeech.scoring.verification import Floats
from pyspeech.settings import Settings

_MAX_COHORT = 3000
# Trials, or rows of a table of scores, that are held in memory at once.
_BLOCK = 1024


class BackendSettings(Settings):
    """Stage 4. Changing these retrains no network."""

    lda: PositiveInt | None = None
    """The size to which LDA projects embeddings, if any."""
    scoring: Literal["cosine", "plda"] = "cosine"
    """How two embeddings are compared."""
    shrinkage: float = Field(0.1, gt=0, le=1)
    """How far LDA and PLDA shrink the within-speaker variances towards their mean."""
    snorm: int | None = Field(None, ge=2)
    """The cohort size of adaptive S-norm, which uses the top-scoring training speakers, if any."""
    statistics_weight: float = Field(0.0, ge=0, le=1)
    """The fusion weight of a second back end that scores only `input_statistics`."""
    max_utterances: int = Field(200_000, ge=2)
    """The most training utterances that the back end learns from."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        self.refuse_unless(self.lda or self.scoring == "plda", "lda or plda", "shrinkage")
        return self


def normalised(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, np.finfo(float).tiny))


def products(left: Floats, right: Floats, pairs: NDArray[np.int64]) -> Floats:
    """The dot product of a row of `left` and one of `right`, for each of (trials, 2) pairs."""
    parts = (np.einsum("ij,ij->i", left[some[:, 0]], right[some[:, 1]]) for some in _blocks(pairs))
    return np.concatenate(list(parts))


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))


@dataclass(frozen=True)
class Backend:
    mean: Floats
    projection: Floats | None = None
    plda: Plda | None = None
    cohort: Floats | None = None
    nearest: int = 0

    @classmethod
    def fit(
        cls, embeddings: Floats, speakers: Sequence[str], settings: BackendSettings
    ) -> "Backend":
        backend = cls(embeddings.mean(axis=0))
        if settings.lda:
            projection = lda(Scatter.of(embeddings, speakers), settings.lda, settings.shrinkage)
            backend = replace(backend, projection=projection)
        scatter = Scatter.of(backend._units(embeddings), speakers)
        if settings.scoring == "plda":
            backend = replace(backend, plda=Plda.fit(scatter, settings.shrinkage))
        if settings.snorm:
            cohort = normalised(scatter.means[:: -(-len(scatter.means) // _MAX_COHORT)])
            backend = replace(backend, cohort=cohort, nearest=min(settings.snorm, len(cohort)))
        return backend

    def _units(self, embeddings: Floats) -> Floats:
        centred = embeddings - self.mean
        return normalised(centred if self.projection is None else centred @ self.projection)

    def enrol(self, groups: Iterable[Floats]) -> Floats:
        """One enrolment vector for each (utterances, size) group, which may have one row."""
        return normalised(np.array([self._units(group).mean(axis=0) for group in groups]))

    def score(self, enrolled: Floats, pairs: NDArray[np.int64]) -> Floats:
        """Score (trials, 2) pairs of rows."""
        left, right = self._sides(enrolled)
        mean, deviation = self._impostors(left)
        return _s_norm(products(left, right, pairs), mean, deviation, *pairs.T)

    def tables(self, speakers: Floats, tests: Floats) -> Iterator[Floats]:
        """The scores of all enrolled tests against all speakers, in blocks of (tests, speakers)."""
        left, right = self._sides(np.concatenate([speakers, tests]))
        mean, deviation = self._impostors(left)
        columns = np.arange(len(speakers))
        return (
            _s_norm(left[rows] @ right[columns].T, mean, deviation, rows[:, None], columns)
            for rows in _blocks(np.arange(len(speakers), len(left)))
        )

    def _sides(self, vectors: Floats) -> tuple[Floats, Floats]:
        return self.plda.sides(vectors) if self.plda else (vectors, vectors)

    def _impostors(self, left: Floats) -> tuple[Floats, Floats]:
        """The mean and standard deviation of each row's top scores against the cohort."""
        if self.cohort is None:
            return np.zeros(len(left)), np.ones(len(left))
        _, right = self._sides(self.cohort)
        tables = (np.partition(rows @ right.T, -self.nearest) for rows in _blocks(left))
        best = (table[:, -self.nearest :] for table in tables)
        mean, deviation = np.hstack([[top.mean(axis=1), top.std(axis=1)] for top in best])
        return mean, np.maximum(deviation, 1e-6)

    def record(self) -> dict[str, Any]:
        """The back end in JSON's types."""
        return asdict(self, dict_factory=lambda fields: {k: _listed(v) for k, v in fields})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Backend":
        fields = _with_arrays(record)
        return cls(**{**fields, "plda": fields["plda"] and Plda(**_with_arrays(fields["plda"]))})


def _s_norm(
    scores: Floats, mean: Floats, deviation: Floats, first: np.ndarray, second: np.ndarray
) -> Floats:
    """S-norm: the mean of a score's z-scores against the cohorts of its two sides."""
    of_first, of_second = ((scores - mean[side]) / deviation[side] for side in (first, second))
    return np.asarray((of_first + of_second) / 2)


def _listed(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _with_arrays(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.array(x) if isinstance(x, list) else x for name, x in record.items()}
