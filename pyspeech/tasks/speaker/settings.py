"""The settings of the task `speaker`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from pyspeech.data.crops import CropSettings, GroupSettings
from pyspeech.data.settings import InputSettings
from pyspeech.experiment.config import NetworkConfig
from pyspeech.features.vad import VadSettings
from pyspeech.nn.speaker.settings import (
    AnyLoss,
    AnySpeakerEncoder,
    ArcFaceSettings,
    Ge2eSettings,
    GroupLossSettings,
    PoolingSettings,
    XVectorSettings,
)
from pyspeech.scoring.backend import BackendSettings
from pyspeech.scoring.verification import TARGET_PRIOR
from pyspeech.settings import InputPath, Settings

MAX_FRAMES = 30_000
"""An utterance is embedded whole, so a longer one is refused."""

_GE2E_RATE_FACTOR = 0.01


class SpeakerInputSettings(InputSettings):
    cmvn: Literal["speaker", "utterance", "corpus"] = "corpus"
    """The scope of CMVN. The training set's CMVN always follows."""
    variance: bool = False

    @field_validator("cmvn")
    @classmethod
    def _use_no_labels(cls, cmvn: str) -> str:
        if cmvn == "speaker":
            raise ValueError("would give away who speaks; choose corpus or utterance")
        return cmvn


class WindowSettings(Settings):
    """Embed each window of an utterance on its own, and pool those embeddings."""

    length: PositiveInt = 100
    """Frames in a window."""
    shift: PositiveInt = 50
    """Frames from one window to the next."""
    pooling: PoolingSettings = PoolingSettings(name="mean")

    def count(self, frames: int) -> int:
        """The last window ends with the utterance. A shorter utterance is one window."""
        return 1 + -(-max(frames - self.length, 0) // self.shift)


class TrialSettings(Settings):
    lists: dict[str, InputPath] = Field(default_factory=dict)
    """A file of trials for each named set, in place of data/SET/trials."""
    enrolments: dict[str, InputPath] = Field(default_factory=dict)
    """A table of `name utterance...` for each named set, in place of data/SET/enrolment."""
    max_pairs: int = Field(200_000, ge=2, le=10_000_000)
    """A set without a list is scored on all its pairs, or else on a sample of so many."""
    enrolled_utterances: PositiveInt = 3
    """For identification, each speaker is enrolled from so many, but at most half of them."""


class ScoreSettings(Settings):
    target_prior: float = Field(TARGET_PRIOR, gt=0, lt=1)
    """The share of target trials that minDCF assumes."""


class SpeakerConfig(NetworkConfig):
    default_metric: ClassVar[str] = "eer"

    vad: VadSettings | None = None
    input: SpeakerInputSettings = Field(default_factory=SpeakerInputSettings)
    crops: CropSettings = Field(default_factory=CropSettings)
    groups: GroupSettings | None = None
    model: AnySpeakerEncoder = Field(default_factory=XVectorSettings)
    pooling: PoolingSettings = Field(default_factory=PoolingSettings)
    input_statistics: float = Field(0.0, ge=0)
    """The scale at which the input's own means and deviations join the pooled vector, if at all."""
    embedding_size: PositiveInt = 256
    """Values in an embedding."""
    windows: WindowSettings | None = None
    loss: AnyLoss = Field(default_factory=ArcFaceSettings)
    backend: BackendSettings = Field(default_factory=BackendSettings)
    trials: TrialSettings = Field(default_factory=TrialSettings)
    score: ScoreSettings = Field(default_factory=ScoreSettings)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.on_each_cv_set("eer")

    @property
    def free_to_change(self) -> tuple[str, ...]:
        return (*super().free_to_change, "backend", "trials", "score")

    @property
    def segments(self) -> str | None:
        """The form of the segment loss, if there is one."""
        return self.loss.segments if isinstance(self.loss, Ge2eSettings) else None

    @model_validator(mode="before")
    @classmethod
    def _suit_the_engine_to_speakers(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        if values.get("groups") is not None:
            values = _with_default(values, ("train", "batch_size"), 1)
            schedule = values.get("schedule") or {}
            if isinstance(schedule, Mapping) and schedule.get("name", "newbob") == "newbob":
                values = _with_default(values, ("schedule", "batch_growth"), 0)
        loss = values.get("loss")
        if isinstance(loss, Mapping) and loss.get("name") == "ge2e":
            values = _with_default(values, ("train", "rate_factors", "loss"), _GE2E_RATE_FACTOR)
        return values

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if isinstance(self.loss, GroupLossSettings) and not (
            self.groups and self.groups.utterances > 1
        ):
            raise ValueError(
                f"the loss {self.loss.name} compares a speaker's utterances; set groups.speakers, "
                "and groups.utterances to 2 or more"
            )
        if self.backend.statistics_weight and not self.input_statistics:
            raise ValueError("backend.statistics_weight needs a model with input_statistics")
        if self.vad and self.features.kind == "pretrained":
            raise ValueError(
                "vad needs each frame's energy, which hidden states lack; set vad null"
            )
        if self.input_statistics and self.features.kind == "waveform":
            raise ValueError("input_statistics say nothing of a waveform; set them to 0")
        if self.segments and not self.windows:
            raise ValueError("loss.segments compares windows; set windows.length")
        self.require_evaluated("trials", (*self.trials.lists, *self.trials.enrolments))
        return self


def _with_default(values: object, keys: tuple[str, ...], default: object) -> object:
    """Fill in a nested setting, and leave whatever is malformed for validation to name."""
    if not keys:
        return default if values is None else values
    if not isinstance(values, Mapping | None):
        return values
    group = values or {}
    return {**group, keys[0]: _with_default(group.get(keys[0]), keys[1:], default)}
