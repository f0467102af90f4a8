"""The `schedule` settings."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pyspeech.settings import Settings

_KALDI_DEFAULTS = {
    "metric": "loss",
    "relative": True,
    "start_halving_below": 0.01,
    "stop_below": 0.001,
    "halving_factor": 0.5,
    "halving_factor_step": 0.0,
    "batch_growth": 0,
    "data_fraction_angle": 0.0,
}


class ScheduleSettings(Settings):
    """Newbob's constants. The defaults are those of the rule `nerv`."""

    name: Literal["newbob"] = "newbob"
    rule: Literal["nerv", "kaldi"] = "nerv"
    max_iterations: int = Field(20, ge=1)

    metric: str = "accuracy"
    """The cross-validation figure to watch."""
    direction: Literal["max", "min"] = "max"
    """Which way is better. By default `max` for accuracy and `min` for all else."""
    relative: bool = False
    """Whether the two thresholds are shares of the best value, or in the metric's own unit."""
    start_halving_below: float = Field(0.5, ge=0)
    stop_below: float = Field(0.1, ge=0)
    min_iterations: int = Field(1, ge=0)
    """Up to this iteration, training does not stop."""
    min_halving: int = Field(0, ge=0)
    """Before this iteration, a small gain does not start halving."""

    halving_factor: float = Field(0.8, gt=0, le=1)
    halving_factor_step: float = Field(0.025, ge=0)
    """What the factor loses after each use, down to `min_halving_factor`."""
    min_halving_factor: float = Field(0.6, gt=0, le=1)

    batch_growth: int = Field(128, ge=0)
    max_batch_size: int = Field(1024, ge=1)

    data_fraction_angle: float = Field(11.0, ge=0, le=90)
    """Iteration i trains on the share cos(angle × (i − 1)) of the utterances, in degrees."""
    min_data_fraction: float = Field(0.4, gt=0, le=1)

    rejections_to_survive: int = Field(0, ge=0)
    keep_rate_iterations: int = Field(0, ge=0)
    """Opening iterations that are accepted, and neither start halving nor stop."""
    warmup_iterations: int = Field(0, ge=0)
    """Opening iterations over which the rate rises from zero, step by step."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_rule(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        filled = {**(_KALDI_DEFAULTS if values.get("rule") == "kaldi" else {}), **values}
        direction = "max" if filled.get("metric", "accuracy") == "accuracy" else "min"
        return {"direction": direction, **filled}

    @model_validator(mode="after")
    def _warm_up_within_the_opening(self) -> Self:
        if self.warmup_iterations > self.keep_rate_iterations:
            raise ValueError(
                f"warmup_iterations ({self.warmup_iterations}) must not exceed "
                f"keep_rate_iterations ({self.keep_rate_iterations})"
            )
        return self
