"""The settings of the task `events`."""

from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from pyspeech.data.settings import BatchSettings
from pyspeech.experiment.config import NetworkConfig
from pyspeech.nn.encoders.settings import AnyEncoder, ConvolutionalSettings
from pyspeech.scoring.f_measure import Average, Rates
from pyspeech.settings import InputPath, Settings
from pyspeech.storage import textfile
from pyspeech.tokens.vocabulary import BLANK, SPACE, UNKNOWN, Vocabulary


class EventSettings(Settings):
    classes: tuple[str, ...] = Field(min_length=1)
    """The words of the transcripts that are events."""
    average: Average = "pooled"
    """Whether `f_measure` is that of the pooled counts, or the mean over the classes that occur."""

    @field_validator("classes", mode="before")
    @classmethod
    def _are_not_booleans(cls, given: Any) -> Any:
        if isinstance(given, list) and any(isinstance(name, bool) for name in given):
            raise ValueError("YAML reads YES, NO, ON and OFF as true or false; put them in quotes")
        return given

    @field_validator("classes")
    @classmethod
    def _are_distinct_words(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        classes = tuple(map(textfile.composed, given))
        for name in classes:
            if name.split() != [name]:
                raise ValueError(f"{name!r} is not one word; join it with _ here and in `text`")
            if name.upper() in (BLANK.upper(), SPACE.upper(), UNKNOWN):
                raise ValueError(f"{name} is reserved; rename it here and in `text`")
            if classes.count(name) > 1:
                raise ValueError(f"{name} is listed twice")
        return classes

    @property
    def vocabulary(self) -> Vocabulary:
        """The unknown word is the label for all that is no event."""
        return Vocabulary("words", True, (BLANK, UNKNOWN, *self.classes))


class TimeScoreSettings(Settings):
    """Scoring by time, in stage 5."""

    ctm: dict[str, InputPath] = Field(default_factory=dict)
    """The reference times of each named set. By default data/SET/ctm, if it is there."""
    collar: float = Field(0.2, ge=0)
    """The seconds by which a detection's middle may lie outside its reference."""


class EventsConfig(NetworkConfig):
    default_metric: ClassVar[str] = "f_measure"

    events: EventSettings
    batches: BatchSettings = Field(default_factory=BatchSettings)
    model: AnyEncoder = Field(default_factory=ConvolutionalSettings)
    score: TimeScoreSettings = Field(default_factory=TimeScoreSettings)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.on_each_cv_set("loss", "accuracy", *Rates._fields)

    @property
    def free_to_change(self) -> tuple[str, ...]:
        return (*super().free_to_change, "score")

    @model_validator(mode="after")
    def _time_scored_sets(self) -> Self:
        self.require_evaluated("score.ctm", self.score.ctm)
        return self
