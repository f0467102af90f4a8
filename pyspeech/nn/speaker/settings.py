"""Which speaker encoder, pooling and loss to build. Reading these settings loads no torch."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, SerializeAsAny, model_validator

from pyspeech.nn.encoders.settings import (
    AUDIO_ENCODERS,
    ENCODERS,
    EncoderSettings,
    Offsets,
    RecurrentSettings,
    TdnnSettings,
)
from pyspeech.settings import Settings, by_name

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.nn.encoders.base import Encoder
    from pyspeech.nn.speaker.pooling import Pooling


class XVectorSettings(TdnnSettings):
    name: str = "xvector"
    width: PositiveInt = 512
    contexts: tuple[Offsets, ...] = Field(
        ((-2, -1, 0, 1, 2), (-2, 0, 2), (-3, 0, 3), (0,)), min_length=1
    )
    last_width: PositiveInt = 1500
    """The width of one more layer, without context, whose output is pooled."""

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.speaker.encoders import XVector

        return XVector(features, self)


class ResCnnSettings(EncoderSettings):
    name: str = "rescnn"
    channels: tuple[PositiveInt, ...] = Field((64, 128, 256, 512), min_length=1)
    """The channels of each stage. Every stage halves the frequency axis."""
    subsampling: PositiveInt = 16
    """The subsampling factor. The first stages each halve the frame rate, until it is reached."""
    blocks: PositiveInt = 3
    """Residual blocks in each stage."""
    squeeze_excitation: bool = False
    """Add squeeze-and-excitation to each block."""

    @model_validator(mode="after")
    def _halve_at_most_once_a_stage(self) -> Self:
        possible = [2**stages for stages in range(len(self.channels) + 1)]
        if self.subsampling not in possible:
            raise ValueError(f"with these channels, subsampling must be one of {possible}")
        return self

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.speaker.encoders import ResCnn

        return ResCnn(features, self)


class LstmSettings(RecurrentSettings):
    name: str = "lstm"

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.speaker.encoders import Lstm

        return Lstm(features, self)


class EcapaSettings(EncoderSettings):
    name: str = "ecapa"
    width: PositiveInt = 512
    """Channels in each block."""
    dilations: tuple[PositiveInt, ...] = Field((2, 3, 4), min_length=1)
    """The dilation of each block, which also sets the number of blocks."""
    branches: int = Field(8, ge=2)
    """The parts into which a block splits its channels: Res2Net's scale."""
    last_width: PositiveInt = 1536
    """The width of the layer that joins all blocks' outputs, for pooling."""

    @model_validator(mode="after")
    def _branches_share_the_width(self) -> Self:
        if self.width % self.branches:
            raise ValueError(
                f"width ({self.width}) must be a multiple of branches ({self.branches})"
            )
        return self

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.speaker.encoders import Ecapa

        return Ecapa(features, self)


class PoolingSettings(Settings):
    name: Literal[
        "last", "ends", "mean", "statistics", "attention", "multihead", "attentive_statistics"
    ] = "statistics"
    """How frame-level outputs are pooled into one vector."""
    width: PositiveInt = 128
    """The hidden width of the network that gives attention weights."""
    heads: PositiveInt = 4
    """With `multihead`: the number of heads."""
    penalty: float = Field(0.01, ge=0)
    """With `multihead`: the weight of the penalty that keeps the heads diverse."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        attends = self.name in ("attention", "multihead", "attentive_statistics")
        self.refuse_unless(attends, "a pooling that has attention", "width")
        self.refuse_unless(self.name == "multihead", "the pooling multihead", "heads", "penalty")
        return self

    def build(self, width: int) -> "Pooling":
        from pyspeech.nn.speaker.pooling import POOLINGS

        return POOLINGS[self.name](width, self)


class LossSettings(Settings):
    name: str

    @abstractmethod
    def build(self, size: int, speakers: int) -> "nn.Module":
        """Make the loss for this embedding size and number of training speakers."""


class HeadSettings(LossSettings):
    """A classifier of the training speakers."""

    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """Label smoothing: the probability mass that is spread over all speakers."""


class SoftmaxSettings(HeadSettings):
    name: str = "softmax"
    hidden_width: PositiveInt | None = None
    """The width of a dense layer between the embedding and the classifier, as in the x-vector."""

    def build(self, size: int, speakers: int) -> "nn.Module":
        from pyspeech.nn.speaker.heads import Softmax

        return Softmax(size, speakers, self)


class MarginSettings(HeadSettings):
    scale: PositiveFloat = 32.0
    """The factor from cosines to logits."""
    margin: float = Field(0.2, ge=0, lt=math.pi / 2)
    """CosFace subtracts it from the cosine; ArcFace adds it to the angle; SphereFace multiplies."""
    blend: float = Field(1.0, gt=0, le=1)
    """Interpolates the true speaker's logit from no margin (0) to the full margin (1)."""
    warmup_iterations: int = Field(0, ge=0)
    """Initial iterations over which `blend` rises from zero."""

    def blend_at(self, iteration: int) -> float:
        if iteration > self.warmup_iterations:
            return self.blend
        return self.blend * (iteration - 1) / self.warmup_iterations


class CosFaceSettings(MarginSettings):
    name: str = "cosface"

    def build(self, size: int, speakers: int) -> "nn.Module":
        from pyspeech.nn.speaker.heads import CosFace

        return CosFace(size, speakers, self)


class ArcFaceSettings(MarginSettings):
    name: str = "arcface"

    def build(self, size: int, speakers: int) -> "nn.Module":
        from pyspeech.nn.speaker.heads import ArcFace

        return ArcFace(size, speakers, self)


class SphereFaceSettings(MarginSettings):
    name: str = "sphereface"
    margin: int = Field(4, ge=1, le=8)
    # The full margin is too hard to train with. This is 1 / (1 + λ) at the usual final λ of 5.
    blend: float = Field(1 / 6, gt=0, le=1)
    warmup_iterations: int = Field(5, ge=0)

    def build(self, size: int, speakers: int) -> "nn.Module":
        from pyspeech.nn.speaker.heads import SphereFace

        return SphereFace(size, speakers, self)


class GroupLossSettings(LossSettings):
    """A loss that compares the embeddings within a group of speakers."""


class TripletSettings(GroupLossSettings):
    name: str = "triplet"
    margin: float = Field(0.5, ge=0, le=2)
    """How much nearer a positive must be than any negative."""

    def build(self, size: int, speakers: int) -> "nn.Module":
        from pyspeech.nn.speaker.group_losses import Triplet

        return Triplet(self.margin)


class Ge2eSettings(GroupLossSettings):
    name: str = "ge2e"
    form: Literal["softmax", "contrast"] = "softmax"
    """GE2E's variant: `softmax` uses all other centroids, and `contrast` only the nearest."""
    segments: Literal["average", "all"] | None = None
    """The segment loss: GE2E on each utterance's mean window, or on every window."""
    segment_weight: float = Field(0.2, ge=0)
    """The weight of the segment loss."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        self.refuse_unless(self.segments, "segments", "segment_weight")
        return self

    def build(self, size: int, speakers: int) -> "nn.Module":
        from pyspeech.nn.speaker.group_losses import Ge2e

        return Ge2e(self.form)


SPEAKER_ENCODERS = {
    "xvector": f"{__name__}:XVectorSettings",
    "rescnn": f"{__name__}:ResCnnSettings",
    "lstm": f"{__name__}:LstmSettings",
    "ecapa": f"{__name__}:EcapaSettings",
}
LOSSES = {
    "softmax": f"{__name__}:SoftmaxSettings",
    "cosface": f"{__name__}:CosFaceSettings",
    "arcface": f"{__name__}:ArcFaceSettings",
    "sphereface": f"{__name__}:SphereFaceSettings",
    "triplet": f"{__name__}:TripletSettings",
    "ge2e": f"{__name__}:Ge2eSettings",
}

AnySpeakerEncoder = Annotated[
    SerializeAsAny[EncoderSettings],
    by_name(EncoderSettings, ENCODERS | AUDIO_ENCODERS | SPEAKER_ENCODERS, "xvector"),
]
AnyLoss = Annotated[SerializeAsAny[LossSettings], by_name(LossSettings, LOSSES, "arcface")]
