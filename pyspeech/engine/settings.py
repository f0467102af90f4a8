"""The `train` settings."""

from typing import Literal

from pydantic import Field

from pyspeech.settings import Settings


class TrainSettings(Settings):
    batch_size: int = Field(256, ge=1)
    """Examples in a step of the first iteration, over all processes."""
    learning_rate: float = Field(0.08, gt=0)
    """The first iteration's rate, for a mean loss."""
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    momentum: float = Field(0.9, ge=0, lt=1)
    """SGD's momentum, or Adam's first beta."""
    weight_decay: float = Field(0.0, ge=0)
    clip_norm: float | None = Field(None, gt=0)

    passes: int = Field(1, ge=1)
    """Passes over the data in an iteration."""
    steps: int | None = Field(None, ge=1)
    """Steps in an iteration, in place of whole passes."""

    parallel: Literal["sync", "async"] = "sync"
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"

    compile: bool = False
    max_frames: int = Field(8192, ge=1)
    """The padded length that one forward pass may hold. A larger step is taken in parts."""
    checkpoint_steps: int | None = Field(None, ge=1)
    checkpoint_seconds: float = Field(600.0, gt=0)
    costly_metrics_from: int = Field(1, ge=0)
    """The first iteration with costly CV figures. A watched one is always computed."""
    keep_checkpoints: int = Field(3, ge=1)
    """Accepted models to keep. Rejected ones all stay."""


MAY_CHANGE = (
    "compile",
    "max_frames",
    "checkpoint_steps",
    "checkpoint_seconds",
    "keep_checkpoints",
    "costly_metrics_from",
)
"""Settings that say how a run is carried out, and may differ when it resumes."""
