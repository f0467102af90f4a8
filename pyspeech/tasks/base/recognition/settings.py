"""The settings that all recognisers have."""

import itertools
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, PositiveFloat

from pyspeech.experiment.config import NetworkConfig
from pyspeech.settings import InputPath, Settings
from pyspeech.storage import stamps

if TYPE_CHECKING:
    from pyspeech.search.graph_search import GraphOptions

ERROR_RATES = ("wer", "cer", "per")


class SearchSettings(Settings):
    """Stage 4. Changing these retrains nothing."""

    language_model: InputPath | None = None
    """An ARPA file. By default data/local/lm.arpa, or else a model of the transcripts."""
    ngram_order: int = Field(3, ge=1, le=5)
    """The order of a model estimated from the training transcripts."""
    acoustic_scales: tuple[PositiveFloat, ...] = Field((0.1, 0.2, 0.4), min_length=1)
    """Factors on the network's log scores, to try on dev."""
    word_penalties: tuple[float, ...] = Field((0.0, 1.0, 2.0), min_length=1)
    """Costs of a word, in natural logarithms, to try on dev."""
    beam: float = Field(16.0, gt=0)
    """The graph search's beam, on the language model's scale."""
    max_active: int = Field(5000, ge=2)
    """The most states that the graph search keeps."""

    @property
    def tuned(self) -> tuple[str, ...]:
        """The lists of weights whose every combination is tried on dev."""
        return ("acoustic_scales", "word_penalties")

    @property
    def graph_options(self) -> "GraphOptions":
        """For one point of the grid."""
        from pyspeech.search.graph_search import GraphOptions

        weights = self.acoustic_scales[0], self.word_penalties[0]
        return GraphOptions(self.beam, self.max_active, *weights)

    def grid(self) -> list[Self]:
        """A copy for each combination, with one value in each list.

        The middle of the grid comes first, and so wins a tie.
        """
        axes = {name: sorted(set(getattr(self, name))) for name in self.tuned}

        def distance_from_middle(point: tuple[float, ...]) -> int:
            pairs = zip(axes.values(), point, strict=True)
            return sum(abs(2 * axis.index(value) + 1 - len(axis)) for axis, value in pairs)

        return [
            self.model_copy(update={name: (x,) for name, x in zip(axes, point, strict=True)})
            for point in sorted(itertools.product(*axes.values()), key=distance_from_middle)
        ]


class ScoreSettings(Settings):
    unit: Literal["words", "phones", "characters"] = "words"
    """What the metric that chooses decoding weights counts: it is WER, PER or CER."""
    map: InputPath | None = None
    """A table that renames symbols before they are compared. One with no value is deleted."""

    def fingerprint(self) -> dict[str, str]:
        return {"unit": self.unit, "map": stamps.digest_files([self.map] if self.map else [])}


class RecogniserConfig(NetworkConfig):
    decode: SearchSettings = Field(default_factory=SearchSettings)
    score: ScoreSettings = Field(default_factory=ScoreSettings)

    @property
    def free_to_change(self) -> tuple[str, ...]:
        watches_errors = self.schedule.metric_name in ERROR_RATES
        return (*super().free_to_change, "decode", *(() if watches_errors else ("score",)))
