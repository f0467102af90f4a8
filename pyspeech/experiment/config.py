"""The settings that all tasks have, and those that the tasks with an encoder of features add."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from pyspeech.data.settings import AugmentSettings, InputSettings
from pyspeech.engine.settings import MAY_CHANGE, TrainSettings
from pyspeech.errors import suggest
from pyspeech.experiment import encoder_input
from pyspeech.experiment.layout import DEV, SETS, TEST
from pyspeech.features.settings import FeatureSettings
from pyspeech.nn.encoders.settings import AnyEncoder, FeedForwardSettings
from pyspeech.schedule.settings import LOSS_THRESHOLDS, AnySchedule, NewbobSettings
from pyspeech.settings import Settings
from pyspeech.storage.records import Format

SETTINGS = Format("settings", 1)
_NOT_SETS = ("local", "targets", "final", "log", "checkpoints", "q", "lock", "tensorboard")

SetName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]


class Config(Settings):
    """All of a configuration file. Each task adds its own groups of settings."""

    reads_audio: ClassVar[bool] = True
    """Without audio, stage 1 has nothing to do."""
    default_metric: ClassVar[str | None] = None
    """The task's default for `schedule.metric`, in place of the schedule's own default."""

    version: Literal[1] = 1
    """The version of this file's format."""
    task: str
    """`hybrid` (if left out), `asr`, `speaker`, `events`, `tts`, or `module:Class`."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the initial weights and of everything else that is random."""
    data: dict[str, Any] = Field(default_factory=dict)
    """Settings of the recipe's own stage 0, which checks them."""
    more_dev_sets: tuple[SetName, ...] = ()
    """Further data directories under data/, which are validated on and scored."""
    more_test_sets: tuple[SetName, ...] = ()
    """Further data directories under data/, which are only scored."""
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    schedule: AnySchedule = Field(default_factory=NewbobSettings)

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the CV metrics. If given, a wrong `schedule.metric` is refused early."""
        return ()

    def on_each_cv_set(self, *names: str) -> tuple[str, ...]:
        """These metric names for every CV set: plain for dev, and `SET/metric` for further sets."""
        return (*names, *(f"{more}/{name}" for more in self.more_dev_sets for name in names))

    @property
    def evaluated(self) -> tuple[str, ...]:
        return (DEV, *self.more_dev_sets, TEST, *self.more_test_sets)

    def require_evaluated(self, setting: str, names: Iterable[str]) -> None:
        """For a validator: refuse a setting that names a set which stage 4 does not process."""
        for name in names:
            if name not in self.evaluated:
                hint = suggest(name, self.evaluated)
                raise ValueError(f"{setting}: no set {name} is scored; {hint}")

    @property
    def free_to_change(self) -> tuple[str, ...]:
        """The settings, or groups of them, that may differ when a trained experiment is rerun."""
        operational = (f"train.{name}" for name in MAY_CHANGE)
        # Stage 3 notices if new `data` settings give other training data.
        limits = "features.max_skipped_share", "schedule.max_iterations"
        return ("data", "more_test_sets", *limits, *operational)

    @model_validator(mode="before")
    @classmethod
    def _watch_the_tasks_metric(cls, values: Any) -> Any:
        if not (cls.default_metric and isinstance(values, Mapping)):
            return values
        schedule = values.get("schedule") or {}
        if not isinstance(schedule, Mapping) or "metric" in schedule:
            return values
        # Newbob's default thresholds are in percentage points, which do not suit a loss.
        on_loss = cls.default_metric == "loss" and schedule.get("name", "newbob") == "newbob"
        defaults = {**(LOSS_THRESHOLDS if on_loss else {}), "metric": cls.default_metric}
        return {**values, "schedule": {**defaults, **schedule}}

    @model_validator(mode="after")
    def _name_each_set_once(self) -> Self:
        names = (*SETS, *self.more_dev_sets, *self.more_test_sets, *_NOT_SETS)
        if taken := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"more_dev_sets and more_test_sets: {taken[0]} is taken; rename it")
        return self

    @model_validator(mode="after")
    def _watch_a_known_metric(self) -> Self:
        if self.metrics and self.schedule.metric not in self.metrics:
            raise ValueError(f"schedule.metric: {suggest(self.schedule.metric, self.metrics)}")
        return self


class NetworkConfig(Config):
    """For a task whose network begins with an encoder of features."""

    can_stream: ClassVar[bool] = False

    input: InputSettings = Field(default_factory=InputSettings)
    augment: AugmentSettings = Field(default_factory=AugmentSettings)
    model: AnyEncoder = Field(default_factory=FeedForwardSettings)

    @model_validator(mode="before")
    @classmethod
    def _suit_the_input_to_the_encoder(cls, values: Any) -> Any:
        return encoder_input.with_defaults(values)

    @model_validator(mode="after")
    def _can_normalise_as_it_runs(self) -> Self:
        features = self.features
        is_plain = features.kind == "fbank" and features.use_log_fbank and not features.pitch
        if self.input.cmvn == "running" and not (self.can_stream and is_plain):
            raise ValueError(
                "input.cmvn running is for the tasks hybrid and asr, on log filterbanks without "
                "pitch; give corpus or utterance"
            )
        return self
