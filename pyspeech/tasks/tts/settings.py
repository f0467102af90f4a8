"""The settings of the task `tts`."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from pyspeech.data.settings import BatchSettings
from pyspeech.experiment.config import Config
from pyspeech.features import inversion
from pyspeech.nn.synthesis.settings import AnySynthesiser, TacotronSettings
from pyspeech.settings import Settings
from pyspeech.storage.records import Format
from pyspeech.tokens.settings import TokenSettings

LOSSES = ("decoder", "postnet", "stop", "guide")

_DECODE = Format("synthesis settings", 1)
_DECODE_FILE = "decode.json"


class LossSettings(Settings):
    stop_weight: float = Field(5.0, gt=0)
    """What an utterance's last step is worth in the stop loss, each other step being worth 1."""
    guide_weight: float = Field(1.0, ge=0)
    """The weight of the penalty on attention far from the diagonal."""
    guide_width: float = Field(0.4, gt=0)
    """The deviation of the band that is spared, as a share of the utterance."""


class DecodeSettings(Settings):
    """Stage 4 and `pyspeech synthesize`. Changing these retrains nothing."""

    stop_threshold: float = Field(0.5, gt=0, lt=1)
    """Speech ends once the stop token is more probable than this."""
    max_frames_per_token: int = Field(20, ge=1, le=100)
    """Speech that has not stopped by then is cut off. The text's end counts as a token."""
    griffin_lim_iterations: int = Field(60, ge=1, le=1000)
    """Rounds of estimating the waveform's phase."""

    def write(self, model: Path) -> None:
        _DECODE.write(model / _DECODE_FILE, self.model_dump())

    @classmethod
    def read(cls, model: Path) -> Self:
        return cls.model_validate(_DECODE.read(model / _DECODE_FILE))


class TtsConfig(Config):
    default_metric: ClassVar[str] = "loss"

    speaker: str | None = None
    """The one speaker to take from each set. By default, all utterances are taken."""
    tokens: TokenSettings = Field(default_factory=TokenSettings)
    batches: BatchSettings = Field(default_factory=BatchSettings)
    model: AnySynthesiser = Field(default_factory=TacotronSettings)
    loss: LossSettings = Field(default_factory=LossSettings)
    decode: DecodeSettings = Field(default_factory=DecodeSettings)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.on_each_cv_set("loss", *LOSSES, "mcd")

    @property
    def free_to_change(self) -> tuple[str, ...]:
        watches_speech = self.schedule.metric_name == "mcd"
        decode = "decode.griffin_lim_iterations" if watches_speech else "decode"
        return (*super().free_to_change, decode)

    @model_validator(mode="after")
    def _can_be_heard(self) -> Self:
        if reason := inversion.why_not_invertible(self.features):
            raise ValueError(f"these features cannot be turned back into sound: {reason}")
        if self.features.speeds != (1.0,):
            raise ValueError("features.speeds would give the voice several pitches; leave it out")
        if self.tokens.kind not in ("characters", "phones"):
            raise ValueError(f"tokens.kind must be characters or phones, not {self.tokens.kind}")
        return self
