"""The `input`, `chunks` and `augment` settings."""

from typing import Literal

from pydantic import Field

from pyspeech.settings import Settings


class InputSettings(Settings):
    """What is done to stored features on their way into a network, in this order."""

    cmvn: Literal["speaker", "utterance", "corpus"] = "speaker"
    """Whose mean to remove. The training corpus's mean and variance are always applied last."""
    variance: bool = True
    """Whether the speaker's or utterance's variance is normalised too."""
    deltas: int = Field(0, ge=0, le=2)
    splice: int = Field(0, ge=0, le=100)
    """Frames joined on at each side."""

    @property
    def copies(self) -> int:
        """How many values of input each stored feature becomes."""
        return (self.deltas + 1) * (2 * self.splice + 1)


class ChunkSettings(Settings):
    """How utterances are cut up and shuffled for training."""

    length: int = Field(1, ge=1)
    """Labels in a chunk. `train.batch_size` counts chunks."""
    buffer: int = Field(81920, ge=1)
    """Labels whose chunks are shuffled together."""


class AugmentSettings(Settings):
    """Random masks on training input, as in SpecAugment (Park et al., 2019)."""

    frequency_masks: int = Field(0, ge=0)
    max_mask_bins: int = Field(8, ge=0)
    time_masks: int = Field(0, ge=0)
    max_mask_frames: int = Field(10, ge=0)
