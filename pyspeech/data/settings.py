"""The `input`, `chunks`, `batches` and `augment` settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pyspeech.settings import Settings


class InputSettings(Settings):
    """What is done to stored features on their way into a network, in this order."""

    cmvn: Literal["speaker", "utterance", "corpus"] = "speaker"
    """Whose mean to remove. The training corpus's mean and variance are always applied last."""
    variance: bool = True
    """Whether the speaker's or utterance's variance is normalised too."""
    deltas: int = Field(0, ge=0, le=2)
    """1 adds deltas, and 2 double deltas too."""
    splice: int = Field(0, ge=0, le=100)
    """Frames joined on at each side."""
    stack: int = Field(1, ge=1, le=32)
    """Frames in a row that are joined into one."""
    skip: int = Field(1, ge=1, le=32)
    """A frame of input is taken every so many frames."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        self.refuse_unless(self.cmvn != "corpus", "speaker or utterance CMVN", "variance")
        return self

    @property
    def copies(self) -> int:
        """How many values of input each stored feature becomes."""
        return (self.deltas + 1) * (2 * self.splice + 1) * self.stack


class ChunkSettings(Settings):
    """How utterances are cut up and shuffled for training."""

    length: int = Field(1, ge=1)
    """Labels in a chunk. `train.batch_size` counts chunks."""
    buffer: int = Field(81920, ge=1)
    """Labels whose chunks are shuffled together."""


class BatchSettings(Settings):
    """How whole utterances are put into steps."""

    unit: Literal["frames", "utterances"] = "frames"
    """What `train.batch_size` counts. Frames include padding, so long utterances come in fewer."""
    sorted_iterations: int = Field(0, ge=0)
    """Opening iterations that go from the shortest utterances to the longest."""
    max_length: int = Field(4000, ge=1)
    """An utterance with more frames of input is left out of training and CV, and listed."""


class AugmentSettings(Settings):
    """Random masks on training input, as in SpecAugment (Park et al., 2019)."""

    frequency_masks: int = Field(0, ge=0)
    """Bands of bins to mask in each example."""
    max_mask_bins: int = Field(8, ge=0)
    """The widest such band."""
    time_masks: int = Field(0, ge=0)
    """Bands of frames to mask in each example."""
    max_mask_frames: int = Field(10, ge=0)
    """The longest such band."""
    max_mask_share: float = Field(0.5, gt=0, le=0.5)
    """The most of an example's frames that one band may cover, which spares short examples."""
