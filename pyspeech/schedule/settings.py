"""The `schedule` settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, SerializeAsAny, model_validator

from pyspeech.errors import suggest
from pyspeech.settings import Settings

_MAXIMISED = ("accuracy", "f_measure", "precision", "recall")

LOSS_THRESHOLDS = {"relative": True, "start_halving_below": 0.01, "stop_below": 0.001}
_KALDI_DEFAULTS = {
    "metric": "loss",
    **LOSS_THRESHOLDS,
    "halving_factor": 0.5,
    "halving_factor_step": 0.0,
    "batch_growth": 0,
    "data_fraction_angle": 0.0,
}


class ScheduleSettings(Settings):
    """What every schedule has."""

    name: str
    max_iterations: int = Field(20, ge=1)
    """The last iteration. Raising it continues a run."""
    metric: str = "loss"
    """The cross-validation metric that drives the schedule and selects the best model."""
    direction: Literal["max", "min"] = "min"
    """Whether the metric is maximised or minimised. The default follows from its name."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_direction(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        name = str(values.get("metric", cls.model_fields["metric"].default)).rpartition("/")[2]
        return {"direction": "max" if name in _MAXIMISED else "min", **values}

    @property
    def metric_name(self) -> str:
        """The metric without the name of its set."""
        return self.metric.rpartition("/")[2]

    def score(self, cv: float) -> float:
        """A CV value, negated if necessary so that higher is better."""
        return cv if self.direction == "max" else -cv

    def validates(self, iteration: int) -> bool:
        return True


class NewbobSettings(ScheduleSettings):
    """Newbob's constants. The defaults are those of the rule `nerv`."""

    name: Literal["newbob"] = "newbob"
    rule: Literal["nerv", "kaldi"] = "nerv"
    """The defaults here are `nerv`'s; `kaldi` has [its own](schedules.md)."""

    metric: str = "accuracy"
    relative: bool = False
    """Whether the two thresholds are relative to the best value, or absolute."""
    start_halving_below: float = Field(0.5, ge=0)
    """Halving starts when the CV metric improves by less than this."""
    stop_below: float = Field(0.1, ge=0)
    """Once halving has started, training stops when the CV metric improves by less than this."""
    min_iterations: int = Field(1, ge=0)
    """Up to this iteration, training does not stop."""
    min_halving: int = Field(0, ge=0)
    """Before this iteration, a small improvement does not start halving."""

    halving_factor: float = Field(0.8, gt=0, le=1)
    """The factor on the learning rate at each iteration, once halving has started."""
    halving_factor_step: float = Field(0.025, ge=0)
    """Subtracted from `halving_factor` after each use, down to `min_halving_factor`."""
    min_halving_factor: float = Field(0.6, gt=0, le=1)
    """The minimum halving factor."""

    batch_growth: int = Field(128, ge=0)
    """Added to the batch size after each accepted iteration."""
    max_batch_size: int = Field(1024, ge=1)
    """The limit of that growth."""

    data_fraction_angle: float = Field(11.0, ge=0, le=90)
    """In degrees: iteration i trains on the fraction cos(angle × (i − 1)) of the utterances."""
    min_data_fraction: float = Field(0.4, gt=0, le=1)
    """The minimum fraction of the utterances."""

    rejections_to_survive: int = Field(0, ge=0)
    """How many rejections are retried at a lower learning rate, without stopping training."""
    keep_rate_iterations: int = Field(0, ge=0)
    """Initial iterations that are always accepted, and neither start halving nor stop training."""
    accept_worse_in_opening: bool = True
    """If false, those iterations too must beat the best so far. For `whisper` it is false."""
    warmup_iterations: int = Field(0, ge=0)
    """Initial iterations over which the learning rate rises linearly from zero."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_rule(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and values.get("rule") == "kaldi":
            return {**_KALDI_DEFAULTS, **values}
        return values

    @model_validator(mode="after")
    def _warm_up_within_the_opening(self) -> Self:
        if self.warmup_iterations > self.keep_rate_iterations:
            raise ValueError(
                f"warmup_iterations ({self.warmup_iterations}) must not exceed "
                f"keep_rate_iterations ({self.keep_rate_iterations})"
            )
        return self


class StandardScheduleSettings(ScheduleSettings):
    """The settings of the schedules that continue from the latest model, even if it is worse."""

    validate_every: int = Field(1, ge=1)
    """Iterations from one validation to the next."""
    stop_patience: int | None = Field(None, ge=1)
    """Early stopping: stop after this many consecutive validations without a new best."""
    stop_rebound: int | None = Field(None, ge=2)
    """Stop when the latest CV value is strictly the worst of the last n."""

    def validates(self, iteration: int) -> bool:
        return iteration % self.validate_every == 0

    @model_validator(mode="after")
    def _end_on_a_validation(self) -> Self:
        if not self.validates(self.max_iterations):
            raise ValueError(
                f"max_iterations ({self.max_iterations}) must be a multiple of "
                f"validate_every ({self.validate_every})"
            )
        return self


class ConstantSettings(StandardScheduleSettings):
    name: Literal["constant"] = "constant"


class PlateauSettings(StandardScheduleSettings):
    name: Literal["plateau"] = "plateau"
    factor: float = Field(0.5, gt=0, lt=1)
    """The factor by which the learning rate decays."""
    patience: int = Field(1, ge=0)
    """How many consecutive validations without a new best pass before the learning rate decays."""
    start_iteration: int = Field(1, ge=1)
    """The first iteration that counts towards `patience`."""


class StepSettings(StandardScheduleSettings):
    name: Literal["step"] = "step"
    factor: float = Field(0.5, gt=0, lt=1)
    """The factor by which the learning rate decays."""
    steps: int = Field(ge=1)
    """Steps between decays."""


class MultistepSettings(StandardScheduleSettings):
    name: Literal["multistep"] = "multistep"
    factor: float = Field(0.1, gt=0, lt=1)
    """The factor by which the learning rate decays."""
    milestones: tuple[PositiveInt, ...] = (10, 20, 40)
    """The iterations after which the learning rate decays."""


class CosineSettings(StandardScheduleSettings):
    name: Literal["cosine"] = "cosine"
    steps: int = Field(ge=1)
    """The length of the curve, warm-up included. `max_iterations` does not stretch it."""
    warmup_steps: int = Field(0, ge=0)
    """Steps of linear warm-up."""
    final_factor: float = Field(0.01, ge=0, le=1)
    """The fraction of the learning rate that remains at the end of the curve and after it."""

    @model_validator(mode="after")
    def _warm_up_within_the_curve(self) -> Self:
        if self.warmup_steps >= self.steps:
            raise ValueError(
                f"warmup_steps ({self.warmup_steps}) must be less than steps ({self.steps})"
            )
        return self


class NoamSettings(StandardScheduleSettings):
    name: Literal["noam"] = "noam"
    width: int = Field(256, ge=1)
    """The model's dimension."""
    warmup_steps: int = Field(4000, ge=1)
    """Steps of linear warm-up."""


SCHEDULES: Mapping[str, type[ScheduleSettings]] = {
    "newbob": NewbobSettings,
    "constant": ConstantSettings,
    "plateau": PlateauSettings,
    "step": StepSettings,
    "multistep": MultistepSettings,
    "cosine": CosineSettings,
    "noam": NoamSettings,
}


def make_schedule(values: Any) -> Any:
    """Check values against the settings of the schedule that they name."""
    if not isinstance(values, Mapping | None):
        return values
    name = str((values or {}).get("name", "newbob"))
    if name not in SCHEDULES:
        raise ValueError(f"{name} is unknown; {suggest(name, SCHEDULES)}")
    return SCHEDULES[name].model_validate(values or {})


AnySchedule = Annotated[SerializeAsAny[ScheduleSettings], BeforeValidator(make_schedule)]
"""A field that holds the settings of whichever schedule its `name` gives."""
