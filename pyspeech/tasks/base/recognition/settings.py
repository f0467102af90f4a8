"""The settings that all recognisers have."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from pyspeech.experiment.config import NetworkConfig
from pyspeech.pretrained.sources import ModelName
from pyspeech.search import tuning
from pyspeech.search.hypothesis import MAX_NBEST
from pyspeech.settings import InputPath, Settings
from pyspeech.storage import stamps
from pyspeech.tokens.normalisation import check_language

if TYPE_CHECKING:
    from pyspeech.search.graph_search import GraphOptions

ERROR_RATES = ("wer", "cer", "per")

Share = Annotated[float, Field(ge=0, le=1)]
RANGES = {
    **dict.fromkeys(("acoustic_scales", "blank_priors"), tuning.Range(is_factor=True)),
    **dict.fromkeys(("word_penalties", "token_bonuses"), tuning.Range()),
    **dict.fromkeys(("ctc_weights", "ngram_weights", "neural_weights"), tuning.Range(0.0, 1.0)),
}
"""How far each list of weights may be extended."""


class SearchSettings(Settings):
    """Stage 4. Changing these retrains nothing."""

    language_model: InputPath | None = None
    """An ARPA file, plain text or Kaldi's data/lang. By default data/local's, else transcripts."""
    ngram_order: int = Field(3, ge=1, le=5)
    """The order of a model estimated from plain text or the training transcripts."""
    max_ngrams: int | None = Field(None, ge=2)
    """A model of plain text is pruned to this: by default 1,000,000, or 300,000 for CTC."""
    cover_lexicon: bool = True
    """An estimated model has all the lexicon's words, even those that its text lacks."""
    extend_arpa: bool = False
    """A given ARPA model that has `<UNK>` gets the lexicon's other words too, as 1-grams."""
    lexicon: InputPath | None = None
    """More words for the graph, or other pronunciations."""
    new_word_probability: float | None = Field(None, gt=0, le=1)
    """The 1-gram probability of each word that `lexicon` adds. By default an average word's."""
    acoustic_scales: tuple[PositiveFloat, ...] = Field((0.1, 0.2, 0.4), min_length=1)
    """Factors on the network's log scores, to try on dev."""
    word_penalties: tuple[float, ...] = Field((0.0, 1.0, 2.0), min_length=1)
    """Costs of a word, in natural logarithms, to try on dev."""
    beam: float = Field(16.0, gt=0)
    """The graph search's beam, on the language model's scale."""
    max_active: int = Field(5000, ge=2)
    """The most states that the graph search keeps."""
    lattices: bool = False
    """Decode to lattices, for quick tuning, confidences and the oracle WER."""
    lattice_beam: float = Field(8.0, gt=0, le=20)
    """Lattices keep the sentences within this of the best, on the language model's scale."""
    write_lattices: bool = False
    """Write each set's lattices as `lat.N.gz`, for Kaldi's programs. It implies `lattices`."""
    nbest: int = Field(0, ge=0, le=MAX_NBEST)
    """Write so many sentences of each utterance to `nbest.txt`. It implies `lattices`."""
    rescore_ngram: InputPath | None = None
    """A larger ARPA model, or plain text for one, to rescore with. It implies `lattices`."""
    ngram_weights: tuple[Share, ...] = Field((0.5, 0.75, 1.0), min_length=1)
    """Its shares of the language score, to try on dev."""
    rescore_neural: ModelName | None = None
    """A causal language model, by its name on Hugging Face or its folder. It implies `lattices`."""
    neural_weights: tuple[Share, ...] = Field((0.35, 0.5, 0.65), min_length=1)
    """Its shares of the language score, to try on dev."""
    neural_hypotheses: int = Field(12, ge=1, le=1000)
    """The words that it scores for each word of the best path. Its time grows with this."""

    @model_validator(mode="after")
    def _are_used(self) -> Self:
        self.refuse_unless(self.lattices or self.needs_lattices, "lattices", "lattice_beam")
        self.refuse_unless(self.rescore_ngram, "rescore_ngram", "ngram_weights")
        neural = "neural_weights", "neural_hypotheses"
        self.refuse_unless(self.rescore_neural, "rescore_neural", *neural)
        if self.uses_lattices and (needed := self.needed_for_lattices):
            raise ValueError(f"lattices, n-best lists and rescoring need {needed}")
        return self

    @property
    def needed_for_lattices(self) -> str | None:
        """The setting that would have to be given, if this search can make none."""
        return None

    @property
    def rescores(self) -> bool:
        return bool(self.rescore_ngram or self.rescore_neural)

    @property
    def uses_lattices(self) -> bool:
        return self.lattices or self.needs_lattices

    @property
    def needs_lattices(self) -> bool:
        """Whether anything is asked for that only lattices can give."""
        return self.write_lattices or self.nbest > 0 or self.rescores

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

    def axes(self, *names: str) -> dict[str, tuple[float, ...]]:
        return {name: getattr(self, name) for name in names}

    def at(self, point: tuning.Point) -> Self:
        """A copy with one value in each of these lists."""
        return self.model_copy(update={name: (value,) for name, value in point.items()})

    def grid(self) -> list[Self]:
        """A copy for each combination of the tuned weights, beginning with the middle."""
        return [self.at(point) for point in tuning.grid(self.axes(*self.tuned))]


class ScoreSettings(Settings):
    unit: Literal["words", "phones", "characters"] = "words"
    """What the metric that chooses decoding weights counts: it is WER, PER or CER."""
    map: InputPath | None = None
    """A table that renames symbols before they are compared. One with no value is deleted."""
    normalise: bool = False
    """Compare in lower case without punctuation, as import normalises. `map` applies afterwards."""
    language: str | None = None
    """With `normalise`, numbers are compared as words of this language, such as `en`."""

    @model_validator(mode="after")
    def _language_is_used(self) -> Self:
        self.refuse_unless(self.normalise, "normalise", "language")
        check_language(self.language)
        return self

    def fingerprint(self) -> dict[str, str]:
        found = {"unit": self.unit, "map": stamps.digest_files([self.map] if self.map else [])}
        return found | ({"normalise": self.language or ""} if self.normalise else {})


class RecogniserConfig(NetworkConfig):
    can_stream = True

    decode: SearchSettings = Field(default_factory=SearchSettings)
    score: ScoreSettings = Field(default_factory=ScoreSettings)

    @property
    def free_to_change(self) -> tuple[str, ...]:
        watches_errors = self.schedule.metric_name in ERROR_RATES
        return (*super().free_to_change, "decode", *(() if watches_errors else ("score",)))
