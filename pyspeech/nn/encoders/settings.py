"""Which encoder to build, and its sizes. This module does not import torch."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, PositiveInt, SerializeAsAny, model_validator

from pyspeech.errors import UserError
from pyspeech.nn.settings import BlockSettings, DropoutRate, Kernel
from pyspeech.pretrained import sources
from pyspeech.pretrained.architecture import Architecture
from pyspeech.settings import Settings, by_name

if TYPE_CHECKING:
    from pyspeech.nn.encoders.base import Encoder


Offsets = Annotated[tuple[int, ...], Field(min_length=1)]


class EncoderSettings(Settings):
    """Describes an encoder. Name a subclass of your own as `module:Class` in `model.name`."""

    name: str
    subsampling: int = Field(1, ge=1, le=8)
    """The subsampling factor: input frames per output frame."""
    dropout: DropoutRate = 0.0
    """The dropout probability."""

    @abstractmethod
    def build(self, features: int) -> "Encoder":
        """Make the encoder for frames of `features` values."""


class FeedForwardSettings(EncoderSettings):
    name: str = "feedforward"
    layers: PositiveInt = 4
    """The number of layers."""
    width: PositiveInt = 512
    """Units in each layer."""
    activation: Literal["sigmoid", "relu"] = "sigmoid"
    """The non-linearity after each layer."""

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders.feed_forward import FeedForward

        return FeedForward(features, self)


class TdnnSettings(EncoderSettings):
    name: str = "tdnn"
    width: PositiveInt = 256
    """Units in each layer."""
    contexts: tuple[Offsets, ...] = Field(
        ((-2, -1, 0, 1, 2), (-1, 0, 1), (-1, 0, 1), (-3, 0, 3), (-3, 0, 3)), min_length=1
    )
    """The frame offsets that each layer splices, in subsampled frames after the first layer."""

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders.tdnn import Tdnn

        return Tdnn(features, self)


class SpectrogramSettings(EncoderSettings):
    channels: PositiveInt = 32
    """Filters of the first convolution, over time and frequency."""
    second_channels: PositiveInt | None = None
    """Filters of a second such convolution, if any. The two share the subsampling."""


class ConvolutionalSettings(SpectrogramSettings):
    name: str = "convolutional"
    layers: PositiveInt = 4
    """The number of layers."""
    width: PositiveInt = 128
    """Channels in each layer."""
    kernel: Kernel = 9
    """The kernel size of each layer's convolution, in frames."""

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders.convolutional import Convolutional

        return Convolutional(features, self)


class RecurrentSettings(EncoderSettings):
    layers: PositiveInt = 3
    """The number of layers."""
    width: PositiveInt = 128
    """Cells in each direction."""
    projection: PositiveInt | None = None
    """The width to which each layer's two directions are projected, if any."""


class BlstmSettings(RecurrentSettings):
    name: str = "blstm"

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders.recurrent import Blstm

        return Blstm(features, self)


class BgruSettings(RecurrentSettings):
    name: str = "bgru"

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders.recurrent import Bgru

        return Bgru(features, self)


class DeepSpeech2Settings(RecurrentSettings, SpectrogramSettings):
    name: str = "deepspeech2"

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders.recurrent import DeepSpeech2

        return DeepSpeech2(features, self)


class TransformerSettings(SpectrogramSettings, BlockSettings):
    name: str = "transformer"

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders.transformers import Transformer

        return Transformer(features, self)


class ConformerSettings(SpectrogramSettings, BlockSettings):
    name: str = "conformer"
    kernel: Kernel = 15
    """The kernel size of each block's convolution, in frames."""

    @model_validator(mode="after")
    def _heads_hold_pairs(self) -> Self:
        if self.width // self.heads % 2:
            raise ValueError(
                f"width / heads ({self.width} / {self.heads}) must be even, for rotary positions"
            )
        return self

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders.transformers import Conformer

        return Conformer(features, self)


class PretrainedSettings(EncoderSettings):
    """The encoder of Whisper, or of a model of the wav2vec2 family, which takes audio."""

    name: str = "pretrained"
    subsampling: Literal[2] = 2
    """Frames of 10 ms for each state."""
    source: sources.ModelName
    """The model's name on Hugging Face, or its folder."""
    layer: PositiveInt | None = None
    """The last layer to keep, counting from 1; by default all are kept."""
    frozen_iterations: PositiveInt | None = None
    """The encoder is frozen for so many iterations: in whole, or else its `frozen_layers`."""
    frozen_layers: PositiveInt | None = None
    """So many of the lowest layers are frozen: throughout, or else for `frozen_iterations`."""
    cache: Path = Path("data", sources.CACHE)
    """The folder, within the recipe, that keeps the copy which jobs read."""
    architecture: Architecture | None = None
    """Leave this out. It is filled in for `final/`, which then needs no source."""

    def fetch(self) -> sources.Source:
        """The copy of the source. Only the first call needs a network."""
        sources.require_transformers("a pretrained encoder")
        source = sources.fetch(self.source, self.cache)
        architecture = Architecture.of(source, self.layer)
        if (self.frozen_layers or 0) > (layers := self.layer or architecture.layers):
            raise UserError(
                f"model.frozen_layers is {self.frozen_layers}, but the encoder has {layers} layers"
            )
        return source

    def with_architecture(self) -> Self:
        return self.model_copy(update={"architecture": Architecture.of(self.fetch())})

    def build(self, features: int) -> "Encoder":
        sources.require_transformers("a pretrained encoder")
        from pyspeech.nn.encoders.pretrained import Pretrained

        return Pretrained(features, self)


ENCODERS = {
    "feedforward": f"{__name__}:FeedForwardSettings",
    "tdnn": f"{__name__}:TdnnSettings",
    "convolutional": f"{__name__}:ConvolutionalSettings",
    "blstm": f"{__name__}:BlstmSettings",
    "bgru": f"{__name__}:BgruSettings",
    "deepspeech2": f"{__name__}:DeepSpeech2Settings",
    "transformer": f"{__name__}:TransformerSettings",
    "conformer": f"{__name__}:ConformerSettings",
}
"""The encoders of features."""
AUDIO_ENCODERS = {"pretrained": f"{__name__}:PretrainedSettings"}


AnyEncoder = Annotated[
    SerializeAsAny[EncoderSettings],
    by_name(EncoderSettings, ENCODERS | AUDIO_ENCODERS, "feedforward"),
]
"""A field that holds the settings of whichever encoder its `name` gives."""
