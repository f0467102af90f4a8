"""The settings of the task `asr`."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from pyspeech.data.settings import BatchSettings
from pyspeech.nn.decoders.settings import AnyDecoder, TransducerSettings
from pyspeech.settings import InputPath, Settings
from pyspeech.tasks.base.recognition.settings import RecogniserConfig, SearchSettings, Share
from pyspeech.tokens.settings import TokenSettings

Method = Literal["greedy", "prefix_beam", "graph", "beam"]


class LossSettings(Settings):
    ctc_weight: Share = 1.0
    """The loss is this share of CTC's and the rest of the decoder's or the transducer's."""
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    """The share of the decoder's target that is spread over all tokens."""
    blank_bias: float = 0.0
    """Added to the untrained CTC layer's blank logit, which shortens CTC's opening plateau."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        self.refuse_unless(self.ctc_weight < 1, "a decoder", "label_smoothing")
        self.refuse_unless(self.ctc_weight > 0, "CTC", "blank_bias")
        return self


class DecodeSettings(SearchSettings):
    search: Method = "greedy"
    """`prefix_beam` and `graph` search CTC's output, and `beam` the decoder or transducer."""
    hypotheses: int = Field(10, ge=1)
    """How many `prefix_beam` and `beam` keep."""
    ctc_weights: tuple[Share, ...] = Field((0.0,), min_length=1)
    """With `beam`: the share of CTC's prefix score."""
    token_bonuses: tuple[float, ...] = Field((0.0,), min_length=1)
    """With `beam`: added to the score for each token."""
    max_length_ratio: float = Field(1.0, gt=0)
    """The most tokens that the decoder may give for each of the encoder's frames."""
    blank_priors: tuple[PositiveFloat, ...] = Field((1.0,), min_length=1)
    """The blank's probability is divided by this."""
    acoustic_scales: tuple[PositiveFloat, ...] = Field((1.0, 1.5, 2.5), min_length=1)
    word_penalties: tuple[float, ...] = Field((0.0,), min_length=1)
    ensemble: tuple[InputPath, ...] = ()
    """Other models, with the same input and tokens, whose posteriors are averaged in."""

    @property
    def tuned(self) -> tuple[str, ...]:
        own = {"graph": super().tuned, "beam": ("ctc_weights", "token_bonuses")}
        return (*own.get(self.search, ()), "blank_priors")

    @property
    def uses_decoder(self) -> bool:
        """Whether the search runs an attention decoder or a transducer, if the model has one."""
        return self.search in ("greedy", "beam")

    @property
    def needed_for_lattices(self) -> str | None:
        return None if self.search == "graph" else "decode.search graph"

    @property
    def idle(self) -> list[str]:
        """Settings that were given, and that only another search reads."""
        readers = {
            "graph": (
                "acoustic_scales",
                "word_penalties",
                "beam",
                "max_active",
                "ngram_order",
                "max_ngrams",
                "cover_lexicon",
                "extend_arpa",
                "lexicon",
                "new_word_probability",
            ),
            "beam": ("ctc_weights", "token_bonuses", "hypotheses"),
            "prefix_beam": ("hypotheses",),
        }
        others = {name for names in readers.values() for name in names}
        others -= set(readers.get(self.search, ()))
        return [name for name in self.model_dump(exclude_defaults=True) if name in others]


class AsrConfig(RecogniserConfig):
    tokens: TokenSettings = Field(default_factory=TokenSettings)
    batches: BatchSettings = Field(default_factory=BatchSettings)
    decoder: AnyDecoder | None = None
    transducer: TransducerSettings | None = None
    loss: LossSettings = Field(default_factory=LossSettings)
    decode: DecodeSettings = Field(default_factory=DecodeSettings)

    @property
    def has_ctc(self) -> bool:
        return self.loss.ctc_weight > 0

    @property
    def error_rates(self) -> tuple[str, ...]:
        """What greedy output can be scored by."""
        phones = self.tokens.kind == "phones" or self.score.unit == "phones"
        return ("per",) if phones else ("wer", "cer")

    @property
    def metrics(self) -> tuple[str, ...]:
        parts = self.loss_weights if len(self.loss_weights) > 1 else ()
        return self.on_each_cv_set("loss", *parts, "accuracy", *self.error_rates)

    @property
    def loss_weights(self) -> dict[str, float]:
        """The terms of the loss, by the names of their metrics."""
        weight, other = self.loss.ctc_weight, "transducer" if self.transducer else "attention"
        return {"ctc": weight, other: 1 - weight} if 0 < weight < 1 else {"loss": 1.0}

    @model_validator(mode="after")
    def _suit_a_transducer(self) -> Self:
        if not self.transducer:
            return self
        if self.decoder:
            raise ValueError("give either a decoder or a transducer, not both")
        if not 0 < self.loss.ctc_weight < 1:
            raise ValueError(
                "a transducer is trained beside a CTC layer, which gives its word times; "
                "set loss.ctc_weight between 0 and 1, such as 0.3"
            )
        self.loss.refuse_unless(False, "an attention decoder", "label_smoothing")
        self.decode.refuse_unless(False, "an attention decoder", "ctc_weights", "token_bonuses")
        if self.decode.ensemble:
            raise ValueError("transducers cannot be averaged; leave decode.ensemble out")
        return self

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        weight, search = self.loss.ctc_weight, self.decode.search
        if self.decoder and weight == 1:
            raise ValueError("a decoder learns nothing at loss.ctc_weight 1; lower it, maybe to 0")
        if not (self.decoder or self.transducer) and (weight < 1 or search == "beam"):
            wanted = f"loss.ctc_weight {weight:g}" if weight < 1 else "decode.search beam"
            raise ValueError(f"{wanted} needs a decoder; set decoder.name, or transducer.context")
        if self.decode.language_model and search != "graph":
            raise ValueError(f"decode.language_model needs decode.search graph, not {search}")
        uses_ctc = search in ("prefix_beam", "graph") or any(self.decode.ctc_weights)
        if uses_ctc and not self.has_ctc:
            raise ValueError("these decoding settings use CTC, but loss.ctc_weight is 0")
        return self
