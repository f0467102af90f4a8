"""The `input`, `chunks`, `batches` and `augment` settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pyspeech.settings import Settings


class InputSettings(Settings):
    """The transforms from stored features to network input, in the order they are applied."""

    cmvn: Literal["speaker", "utterance", "corpus", "running"] = "speaker"
    """The scope of CMVN; `running` is for streaming. The training set's CMVN always follows."""
    variance: bool = True
    """Whether per-speaker or per-utterance CMVN also normalises the variance."""
    deltas: int = Field(0, ge=0, le=2)
    """1 adds deltas, and 2 double deltas too."""
    splice: int = Field(0, ge=0, le=100)
    """Context frames spliced on each side."""
    stack: int = Field(1, ge=1, le=32)
    """Consecutive frames that are stacked into one."""
    skip: int = Field(1, ge=1, le=32)
    """Keep every n-th frame, which lowers the frame rate."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        has_variance = self.cmvn in ("speaker", "utterance")
        self.refuse_unless(has_variance, "speaker or utterance CMVN", "variance")
        return self

    @property
    def copies(self) -> int:
        """The input dimension divided by the feature dimension."""
        return (self.deltas + 1) * (2 * self.splice + 1) * self.stack


class ChunkSettings(Settings):
    """How utterances are cut up and shuffled for training."""

    length: int = Field(1, ge=1)
    """The chunk length, in labelled frames. `train.batch_size` counts chunks."""
    buffer: int = Field(81920, ge=1)
    """The size of the shuffle buffer, in labelled frames."""


class BatchSettings(Settings):
    """How whole utterances are batched."""

    unit: Literal["frames", "utterances"] = "frames"
    """What `train.batch_size` counts. Frames include padding."""
    sorted_iterations: int = Field(0, ge=0)
    """The number of initial iterations that go from short to long utterances (SortaGrad)."""
    max_length: int = Field(4000, ge=1)
    """Utterances with more input frames are left out of training and CV, and are listed."""


class AugmentSettings(Settings):
    """Random changes to training input: other voices, then SpecAugment (Park et al., 2019)."""

    frequency_masks: int = Field(0, ge=0)
    """Frequency masks per example."""
    max_mask_bins: int = Field(8, ge=0)
    """The maximum width of a frequency mask, in bins."""
    time_masks: int = Field(0, ge=0)
    """Time masks per example."""
    max_mask_frames: int = Field(10, ge=0)
    """The maximum length of a time mask, in frames."""
    max_mask_share: float = Field(0.5, gt=0, le=0.5)
    """The maximum fraction of an example that one time mask covers, to protect short examples."""
    max_warp_bins: float = Field(0.0, ge=0, le=10)
    """For filterbanks: how far VTLP may move an example's whole spectrum, in bins."""
    colouring: float = Field(0.0, ge=0, le=1)
    """For filterbanks: the size of a smooth random offset and scale, in standard deviations."""
