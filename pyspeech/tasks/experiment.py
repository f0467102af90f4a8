"""An experiment: the settings that every task has, and where its files lie."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import Field, model_validator

from pyspeech import stamps
from pyspeech.engine.settings import TrainSettings
from pyspeech.errors import suggest
from pyspeech.features.settings import FeatureSettings
from pyspeech.schedule.settings import ScheduleSettings
from pyspeech.settings import Settings

DATA = Path("data")
LOCAL = DATA / "local"
"""Where stage 0 puts what is no data directory, such as `lexicon.txt` and `lm.arpa`."""
SETS = TRAIN, DEV, TEST = ("train", "dev", "test")


class Config(Settings):
    """All of a configuration file. Each task adds its own groups of settings."""

    metrics: ClassVar[tuple[str, ...]] = ()
    """The figures that cross-validation gives, if a wrong `schedule.metric` is to fail early."""

    version: Literal[1] = 1
    task: str
    seed: int = Field(0, ge=0, lt=2**63)
    data: dict[str, Any] = Field(default_factory=dict)
    """Settings of the recipe's own stage 0, which checks them."""
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)

    @model_validator(mode="after")
    def _watch_a_known_metric(self) -> Self:
        if self.metrics and self.schedule.metric not in self.metrics:
            raise ValueError(f"schedule.metric: {suggest(self.schedule.metric, self.metrics)}")
        return self


C = TypeVar("C", bound=Config)


@dataclass(frozen=True)
class Experiment(Generic[C]):
    """Paths are relative to the recipe's folder, where every stage runs."""

    folder: Path
    config: C

    @property
    def features(self) -> Path:
        """The folder of these features, with a data directory for each set."""
        settings = self.config.features
        name = "existing" if settings.extractor == "existing" else settings.kind
        # Defaults stay out of the name, so that it outlasts the coming of new settings.
        chosen = settings.model_dump(mode="json", exclude_defaults=True)
        return DATA / f"{name}-{stamps.digest(chosen)[:8]}"

    @property
    def final(self) -> Path:
        return self.folder / "final"
