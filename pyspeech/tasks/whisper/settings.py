"""The settings of the task `whisper`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from pyspeech.data.settings import AugmentSettings, InputSettings
from pyspeech.experiment.config import Config
from pyspeech.pretrained.architecture import RATE
from pyspeech.pretrained.sources import ModelName
from pyspeech.settings import Settings
from pyspeech.tasks.base.recognition.settings import ERROR_RATES, ScoreSettings

FRAMES_A_SECOND = 100
WINDOW_STATES = 1500
"""The encoder's states for the 30 s that Whisper was trained on. There is one for two frames."""
WINDOW_FRAMES = 2 * WINDOW_STATES

_FEATURES = {"kind": "waveform", "frame_shift": 1000 / FRAMES_A_SECOND, "sample_rate": RATE}

# YAML reads the code of Norwegian as false.
Language = Annotated[str, BeforeValidator(lambda code: "no" if code is False else code)]


class LoraSettings(Settings):
    """Low-rank adaptation: only a small update of each linear layer is learned."""

    rank: int = Field(16, ge=1, le=1024)
    """The rank of each update."""
    alpha: float = Field(32.0, gt=0)
    """Updates are scaled by `alpha` / `rank`."""
    dropout: float = Field(0.05, ge=0, lt=1)
    """The dropout on an update's input."""


class ModelSettings(Settings):
    source: ModelName = "openai/whisper-tiny"
    """The Whisper model to start from: `OWNER/MODEL[@REVISION]` on Hugging Face, or a folder."""
    language: Language = "en"
    """The language of the speech, by Whisper's code for it."""
    padding_states: int = Field(96, ge=8, le=WINDOW_STATES)
    """How many encoder states stand for the padding to 30 s. With 1500, all are computed."""
    lora: LoraSettings | None = None


class WhisperConfig(Config):
    default_metric: ClassVar[str] = "wer"

    model: ModelSettings = Field(default_factory=ModelSettings)
    augment: AugmentSettings = Field(default_factory=AugmentSettings)
    score: ScoreSettings = Field(default_factory=ScoreSettings)

    @property
    def input(self) -> InputSettings:
        """The samples reach the model as they are."""
        return InputSettings(cmvn="corpus")

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.on_each_cv_set("loss", "accuracy", "wer", "cer")

    @property
    def free_to_change(self) -> tuple[str, ...]:
        watches_errors = self.schedule.metric_name in ERROR_RATES
        return (*super().free_to_change, *(() if watches_errors else ("score",)))

    @model_validator(mode="before")
    @classmethod
    def _store_waveforms(cls, values: Any) -> Any:
        features = (values.get("features") or {}) if isinstance(values, Mapping) else None
        if not isinstance(features, Mapping):
            return values
        return {**values, "features": {**_FEATURES, **features}}

    @model_validator(mode="before")
    @classmethod
    def _never_accept_a_worse_model(cls, values: Any) -> Any:
        """Iteration 0 is trained already, and later ones are compared with the last accepted."""
        schedule = (values.get("schedule") or {}) if isinstance(values, Mapping) else None
        if not isinstance(schedule, Mapping) or schedule.get("name", "newbob") != "newbob":
            return values
        return {**values, "schedule": {"accept_worse_in_opening": False, **schedule}}

    @model_validator(mode="after")
    def _fit_whisper(self) -> Self:
        for name, needed in {**_FEATURES, "extractor": "native"}.items():
            if (given := getattr(self.features, name)) != needed:
                raise ValueError(
                    f"Whisper computes its own features from audio, so features.{name} must be "
                    f"{needed}, not {given}"
                )
        if self.augment.max_warp_bins or self.augment.colouring:
            raise ValueError("augment: Whisper takes masks only; drop max_warp_bins and colouring")
        if self.score.unit == "phones":
            raise ValueError("score.unit: Whisper writes text, so give words or characters")
        if self.train.init_from:
            raise ValueError(
                "train.init_from: to go on from a fine-tuned Whisper, give its folder "
                "final/transformers as model.source"
            )
        return self
