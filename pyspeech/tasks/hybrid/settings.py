"""The settings of the task `hybrid`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pyspeech.data.settings import ChunkSettings
from pyspeech.settings import InputPath, OptionalPath, Settings
from pyspeech.tasks.base.recognition.settings import RecogniserConfig, SearchSettings

MIN_MMI_CHUNK, MAX_MMI_CHUNK = 8, 1000


class FlatStartSettings(Settings):
    """The small network that aligns the corpus from nothing."""

    rounds: int = Field(10, ge=1)
    """Rounds of training and realignment with context-independent states."""
    tied_rounds: int = Field(2, ge=1)
    """Further rounds with tied states."""
    steps: int = Field(200, ge=1)
    """Training steps in a round."""
    max_passes: int | None = Field(None, ge=1)
    """A round ends after this many passes, which shortens it on little data."""
    width: int = Field(256, ge=1)
    """Units in each layer."""
    max_frames: int = Field(400_000, ge=1)
    """It learns from this much of the corpus, the shortest utterances first."""


class TargetSettings(Settings):
    """Where the frames' labels come from."""

    lexicon: InputPath | None = None
    """A file, or Kaldi's dict folder. By default data/local's; without one, letters are used."""
    guess_pronunciations: bool = False
    """Pronounce words that the lexicon lacks by a model that is learned from it."""
    strip_stress: bool = False
    """Read CMUdict's AH0, AH1 and AH2 as one phone."""
    own_phones: tuple[str, ...] = ()
    """Frequent words that share no state with others, so that homophones can be told apart."""
    unknown_word: str | None = "<UNK>"
    """Stands for words that the lexicon lacks. With null, their utterances are left out."""
    subsampling: int = Field(1, ge=1, le=8)
    """Feature frames for each label."""
    states_per_phone: int = Field(3, ge=1, le=8)
    """The states of each phone but silence, which lasts at least so many labels."""
    states_per_letter: int = Field(1, ge=1, le=8)
    """The same for each letter, where there is no lexicon."""
    silence_states: int = Field(1, ge=1, le=8)
    """The states of silence."""
    max_states: int = Field(1000, ge=1)
    """The most tied states. Too few to split any phone leaves them context-independent."""
    min_state_frames: int = Field(30, ge=1)
    """The fewest labels that a tied state may be left with."""
    flat_start: FlatStartSettings = Field(default_factory=FlatStartSettings)

    alignments: OptionalPath | None = None
    """Kaldi's alignment directory, a pdf archive or an HTK MLF, in place of all the above."""
    dev_alignments: OptionalPath | None = None
    """The dev sets' alignments, if `alignments` does not hold them."""
    num_pdfs: int | None = Field(None, ge=1)
    """The size of the output layer, if nothing beside the alignments gives it."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        self.refuse_unless(self.alignments, "alignments", "num_pdfs")
        return self


class MmiSettings(Settings):
    """Sequence training by lattice-free MMI."""

    from_iteration: int | None = Field(None, ge=1)
    """The first iteration with MMI. Those before it train by cross-entropy alone."""
    cross_entropy_weight: float = Field(0.2, ge=0)
    """The weight of cross-entropy from then on. MMI has weight 1."""
    acoustic_scale: float = Field(0.5, gt=0, le=1)
    """The scale of the log-likelihoods against the bigram of states."""
    tolerance: int = Field(2, ge=0)
    """How many labels a boundary between states may move from where it is aligned."""
    boost: float = Field(0.0, ge=0, le=1)
    """The margin of boosted MMI, for each frame that a competing path gets wrong."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        others = ("cross_entropy_weight", "acoustic_scale", "tolerance", "boost")
        self.refuse_unless(self.from_iteration, "from_iteration", *others)
        return self


class DecodeSettings(SearchSettings):
    graph: InputPath | None = None
    """With `targets.alignments`: the folder of Kaldi's HCLG.fst and words.txt."""
    decoder: Literal["native", "kaldi"] = "native"
    """With `targets.alignments`: `kaldi` decodes with latgen-faster-mapped."""
    write_log_likelihoods: bool = False
    """Also write each set's `loglikes.scp`, for Kaldi's decoders."""

    @property
    def uses_lattices(self) -> bool:
        """Kaldi's decoder tunes on lattices of its own, so `lattices` alone asks nothing of it."""
        return self.needs_lattices or (self.lattices and self.decoder == "native")

    @property
    def needed_for_lattices(self) -> str | None:
        return None if self.decoder == "native" else "decode.decoder native"


class HybridConfig(RecogniserConfig):
    targets: TargetSettings = Field(default_factory=TargetSettings)
    chunks: ChunkSettings = Field(default_factory=ChunkSettings)
    mmi: MmiSettings = Field(default_factory=MmiSettings)
    realign_before: tuple[Annotated[int, Field(ge=2)], ...] = ()
    """The iterations before which the model realigns the training and CV sets."""
    decode: DecodeSettings = Field(default_factory=DecodeSettings)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.on_each_cv_set("accuracy", "loss", *["mmi"] * bool(self.mmi.from_iteration))

    @property
    def frames_per_label(self) -> int:
        """Alignments from elsewhere label every frame."""
        return 1 if self.targets.alignments else self.targets.subsampling

    @model_validator(mode="after")
    def _can_be_trained(self) -> Self:
        if self.mmi.from_iteration and not MIN_MMI_CHUNK <= self.chunks.length <= MAX_MMI_CHUNK:
            raise ValueError(
                f"MMI needs a chunks.length from {MIN_MMI_CHUNK} to {MAX_MMI_CHUNK}, not "
                f"{self.chunks.length}; try 96"
            )
        if "mmi" in self.train.loss_weights:
            raise ValueError(
                "train.loss_weights: MMI has weight 1; set mmi.from_iteration and "
                "mmi.cross_entropy_weight instead"
            )
        return self

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.features.kind == "waveform":
            raise ValueError(
                "a hybrid cannot be trained from a waveform; use features.kind pretrained, or "
                "fine-tune a pretrained encoder with the task asr"
            )
        if self.input.skip > 1:
            raise ValueError("input.skip is for the task asr; a hybrid has model.subsampling")
        if self.model.subsampling % self.frames_per_label:
            raise ValueError(
                f"model.subsampling ({self.model.subsampling}) must be a multiple of "
                f"targets.subsampling ({self.targets.subsampling})"
            )
        if self.targets.alignments:
            if self.features.extractor != "existing" and self.features.frame_shift != 10:
                raise ValueError(
                    "targets.alignments label a frame every 10 ms, but features.frame_shift is "
                    f"{self.features.frame_shift:g}"
                )
            for name in ("language_model", "lexicon"):
                if getattr(self.decode, name):
                    raise ValueError(
                        f"decode.{name} has no effect with targets.alignments: build a graph "
                        "of it with Kaldi, and give that as decode.graph"
                    )
        elif self.decode.graph or self.decode.decoder == "kaldi" or self.targets.dev_alignments:
            raise ValueError(
                "decode.graph, decode.decoder=kaldi and targets.dev_alignments go with Kaldi's "
                "states; set targets.alignments too"
            )
        return self
