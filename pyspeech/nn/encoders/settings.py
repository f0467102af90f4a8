"""Which encoder to build, and its sizes. This module does not import torch."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, SerializeAsAny, model_validator

from pyspeech.errors import UserError
from pyspeech.nn.settings import BlockSettings, DropoutRate, Kernel
from pyspeech.pretrained import sources
from pyspeech.pretrained.architecture import Architecture
from pyspeech.settings import Settings, by_name

if TYPE_CHECKING:
    from pyspeech.nn.encoders.base import Encoder


Offsets = Annotated[tuple[int, ...], Field(min_length=1)]


class ReceptiveField(NamedTuple):
    """The input frames that a chunk of output depends on. Chunks tile the input from its start.

    The output for input frames `[n, n + chunk)` depends only on `[n - left, n + chunk + right)`,
    and not on `n` itself. An encoder without chunked attention has one output frame in a chunk.
    """

    left: int
    right: int
    chunk: int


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

    def receptive_field(self) -> ReceptiveField | None:
        """None if it is unbounded or unknown, in which case the encoder cannot stream."""
        return None

    def _frame_by_frame(self, left: int, right: int) -> ReceptiveField:
        """From the input frames that an output frame sees on either side of its first."""
        return ReceptiveField(left, max(0, right + 1 - self.subsampling), self.subsampling)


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

    def receptive_field(self) -> ReceptiveField:
        return self._frame_by_frame(0, 0)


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

    def receptive_field(self) -> ReceptiveField:
        left = right = 0
        for layer, offsets in enumerate(self.contexts):
            step = self.subsampling if layer else 1
            left, right = left - step * min(0, *offsets), right + step * max(0, *offsets)
        return self._frame_by_frame(left, right)


class SpectrogramSettings(EncoderSettings):
    channels: PositiveInt = 32
    """Filters of the first convolution, over time and frequency."""
    second_channels: PositiveInt | None = None
    """Filters of a second such convolution, if any. The two share the subsampling."""

    @property
    def first_stride(self) -> int:
        """The first convolution's share of the subsampling."""
        is_shared = self.second_channels and self.subsampling in (4, 6, 8)
        return self.subsampling // 2 if is_shared else self.subsampling

    @property
    def first_kernel(self) -> int:
        """In frames. It covers the stride, so that no frame goes unseen."""
        return max(5, 2 * (self.first_stride // 2) + 1)

    @property
    def front_end_reach(self) -> int:
        """The input frames that the convolutions see on either side of a subsampled frame."""
        return self.first_kernel // 2 + (self.first_stride if self.second_channels else 0)


class ConvolutionalSettings(SpectrogramSettings):
    name: str = "convolutional"
    layers: PositiveInt = 4
    """The number of layers."""
    width: PositiveInt = 128
    """Channels in each layer."""
    kernel: Kernel = 9
    """The kernel size of each layer's convolution, in frames."""
    look_ahead: NonNegativeInt | None = None
    """Subsampled frames that the layers see ahead in all; 0 is causal. By default, centred."""

    @model_validator(mode="after")
    def _looks_within_the_kernels(self) -> Self:
        if (self.look_ahead or 0) > (centred := self.layers * (self.kernel // 2)):
            raise ValueError(
                f"look_ahead ({self.look_ahead}) exceeds the {centred} frames that {self.layers} "
                f"centred kernels of {self.kernel} see ahead; lower it, or leave it out"
            )
        return self

    @property
    def look_ahead_by_layer(self) -> list[int]:
        if self.look_ahead is None:
            return [self.kernel // 2] * self.layers
        return [(self.look_ahead + layer) // self.layers for layer in range(self.layers)]

    def receptive_field(self) -> ReceptiveField:
        ahead = sum(self.look_ahead_by_layer)
        behind = self.layers * (self.kernel - 1) - ahead
        left, right = (self.front_end_reach + n * self.subsampling for n in (behind, ahead))
        return self._frame_by_frame(left, right)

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
    chunk: PositiveInt | None = None
    """Subsampled frames in a chunk, past whose end no block sees. By default there are none."""
    left_chunks: NonNegativeInt = 2
    """The earlier chunks that each block attends to."""

    @model_validator(mode="after")
    def _has_chunks(self) -> Self:
        self.refuse_unless(self.chunk, "chunk", "left_chunks")
        return self

    def receptive_field(self) -> ReceptiveField | None:
        if self.chunk is None:
            return None
        # A block's causal convolution reaches into earlier chunks, which attend further back.
        chunks = self.layers * (self.left_chunks + -(-(self.kernel - 1) // self.chunk))
        frames, reach = self.chunk * self.subsampling, self.front_end_reach
        return self._frame_by_frame(chunks * frames + reach, reach)._replace(chunk=frames)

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
