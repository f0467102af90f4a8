"""The `train` settings."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from pyspeech.settings import RENAMED, OptionalPath, Settings

Curve = Annotated[
    dict[PositiveInt, NonNegativeFloat],
    Field(min_length=1),
    BeforeValidator(lambda given: given if isinstance(given, Mapping) else {1: given}),
]
"""Values at given iterations, interpolated linearly. A single number is a constant."""


class TrainSettings(Settings):
    batch_size: int = Field(256, ge=1)
    """The initial batch size, in the task's unit and summed over all processes."""
    learning_rate: float = Field(0.08, gt=0)
    """The initial learning rate. The loss is a mean over the batch, not a sum."""
    optimizer: Literal["sgd", "nesterov", "adam", "adamw", "muon", "radam", "rmsprop"] = "sgd"
    """The optimiser."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The momentum, or β₁ of Adam and its variants."""
    weight_decay: float = Field(0.0, ge=0)
    """The L2 penalty, or with `adamw` and `muon` the decoupled decay."""
    clip_norm: float | None = Field(None, gt=0)
    """Clip the gradient to this norm."""
    rate_factors: dict[str, PositiveFloat] = Field(default_factory=dict)
    """A learning-rate multiplier for each named submodule."""
    frozen: tuple[str, ...] = ()
    """Submodules whose parameters are frozen."""

    init_from: OptionalPath | None = None
    """An experiment, a model folder or a file of weights to start from."""
    sgd_from: int | None = Field(None, ge=1)
    """Switch to SGD without momentum at this iteration, with `sgd_learning_rate`."""
    sgd_learning_rate: float | None = Field(None, gt=0)
    """The learning rate at the switch to plain SGD."""
    weight_noise: float = Field(0.0, ge=0)
    """The standard deviation of Gaussian noise on the weights while gradients are computed."""
    weight_noise_from: int = Field(1, ge=1)
    """The first iteration with weight noise."""
    loss_weights: dict[str, Curve] = Field(default_factory=dict)
    """Loss weights that replace the task's, in training only and not in cross-validation."""

    passes: int = Field(1, ge=1)
    """Passes over the training data (epochs) per iteration."""
    steps: int | None = Field(None, ge=1)
    """Steps per iteration, in place of whole passes."""
    max_passes: int | None = Field(None, ge=1)
    """With `steps`: an iteration ends after this many passes, which shortens it on little data."""
    max_steps: int | None = Field(None, ge=1)
    """The maximum number of steps in the whole run."""
    max_training_items: int | None = Field(None, ge=1)
    """Train on only the first n utterances."""
    max_cv_items: int | None = Field(None, ge=1)
    """Validate on only the first n utterances."""

    parallel: Literal["sync", "async"] = "sync"
    """Synchronous data parallelism, or asynchronous SGD on a shared master model."""
    precision: Literal["fp32", "tf32", "bf16", "fp16", "auto"] = "fp32"
    """The type of the network's products. `auto` is `bf16` if the device is fast at it."""

    compile: bool = False
    """Run the network's blocks through `torch.compile` in training."""
    max_frames: int = Field(8192, ge=1)
    """The most padded frames in one forward pass. Larger batches use gradient accumulation."""
    loading_workers: int | None = Field(None, ge=0, le=64)
    """Processes that load data for each rank. By default, its spare cores on a GPU, else none."""
    checkpoint_steps: int | None = Field(None, ge=1)
    """The steps between checkpoints within an iteration."""
    checkpoint_seconds: float = Field(600.0, gt=0)
    """The time between checkpoints within an iteration."""
    keep_checkpoints: int = Field(3, ge=1)
    """How many of the latest accepted checkpoints to keep. Rejected ones are all kept."""
    keep_best: int = Field(1, ge=1)
    """How many of the best checkpoints to keep as well."""
    average_best: int = Field(1, ge=1)
    """How many of the best checkpoints are averaged into the final model."""

    expensive_metrics_from: int = Field(1, ge=0)
    """The first iteration with expensive CV metrics. `schedule.metric` is always computed."""
    log_steps: int | None = Field(None, ge=1)
    """The steps between lines in the log."""
    tensorboard: bool = False
    """Write events to the experiment's folder `tensorboard`."""
    histograms: bool = False
    """Add weights and gradients to TensorBoard."""
    plots_every: int = Field(5, ge=1)
    """Iterations between the task's plots, in the report and TensorBoard."""

    @property
    def costly_metrics_from(self) -> int:
        return self.expensive_metrics_from

    @property
    def pictures_every(self) -> int:
        return self.plots_every

    @model_validator(mode="before")
    @classmethod
    def _accept_former_names(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        new_names = RENAMED["train"]
        for former, new in new_names.items():
            if former in values and new in values:
                raise ValueError(f"{former} is the former name of {new}; give only {new}")
        return {new_names.get(key, key): value for key, value in values.items()}

    @field_validator("tensorboard")
    @classmethod
    def _is_installed(cls, wanted: bool, info: ValidationInfo) -> bool:
        # Stored settings carry no context: a trained model opens without the extra.
        if wanted and info.context and not (find_spec("tensorboard") and find_spec("PIL")):
            raise ValueError("needs an extra; run pip install 'pyspeech[tensorboard]'")
        return wanted

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.optimizer == "nesterov" and not self.momentum:
            raise ValueError("the optimizer nesterov needs a momentum above 0")
        if (self.sgd_from is None) != (self.sgd_learning_rate is None):
            raise ValueError("give both sgd_from and sgd_learning_rate, or neither")
        if self.histograms and not self.tensorboard:
            raise ValueError("histograms go to TensorBoard; set train.tensorboard too")
        self.refuse_unless(self.weight_noise, "weight_noise", "weight_noise_from")
        return self


MAY_CHANGE = (
    *("compile", "max_frames", "loading_workers", "checkpoint_steps", "checkpoint_seconds"),
    *("keep_checkpoints", "keep_best", "average_best"),
    *("expensive_metrics_from", "log_steps", "tensorboard", "histograms", "plots_every"),
    "precision",
)
"""Settings that change what is learned by rounding at most, and may differ when a run resumes."""
