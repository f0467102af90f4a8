"""Which decoder or transducer to build, and its sizes. This module does not import torch."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, PositiveInt, SerializeAsAny, model_validator

from pyspeech.nn.settings import BlockSettings, DropoutRate
from pyspeech.settings import Settings, by_name

if TYPE_CHECKING:
    from pyspeech.nn.decoders.base import Decoder


class DecoderSettings(Settings):
    """Describes an attention decoder. A subclass of your own is named as `module:Class`."""

    name: str
    dropout: DropoutRate = 0.0
    """The dropout probability."""
    embedding_dropout: DropoutRate = 0.0
    """The dropout probability of the token embeddings."""
    sampling: float = Field(0.0, ge=0, le=1)
    """Scheduled sampling: the probability of feeding back the predicted token, not the true one."""

    @abstractmethod
    def build(self, memory_width: int, vocabulary: int) -> "Decoder":
        """Make the decoder for an encoder of this width. The vocabulary counts token 0."""


class RecurrentDecoderSettings(DecoderSettings):
    name: str = "recurrent"
    layers: PositiveInt = 1
    """The number of layers."""
    width: PositiveInt = 128
    """Cells in each layer."""
    attention: Literal["additive", "location", "dot"] = "location"
    """The type of attention: additive, location-aware or dot-product."""
    attention_width: PositiveInt = 64
    """The attention dimension."""
    location_reach: PositiveInt = 25
    """The location filters' half-width, in encoder frames. It should exceed a token's length."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        self.refuse_unless(self.attention == "location", "location attention", "location_reach")
        return self

    def build(self, memory_width: int, vocabulary: int) -> "Decoder":
        from pyspeech.nn.decoders.recurrent import RecurrentDecoder

        return RecurrentDecoder(memory_width, vocabulary, self)


class TransformerDecoderSettings(DecoderSettings, BlockSettings):
    name: str = "transformer"
    layers: PositiveInt = 2

    def build(self, memory_width: int, vocabulary: int) -> "Decoder":
        from pyspeech.nn.decoders.transformer import TransformerDecoder

        return TransformerDecoder(memory_width, vocabulary, self)


class TransducerSettings(Settings):
    context: int = Field(2, ge=1, le=8)
    """How many of the last tokens the predictor sees."""
    width: PositiveInt = 128
    """The width of the predictor and the joiner."""
    dropout: DropoutRate = 0.1
    """The dropout probability of the predictor's output."""


DECODERS = {
    "recurrent": f"{__name__}:RecurrentDecoderSettings",
    "transformer": f"{__name__}:TransformerDecoderSettings",
}

AnyDecoder = Annotated[
    SerializeAsAny[DecoderSettings], by_name(DecoderSettings, DECODERS, "recurrent")
]
"""A field that holds the settings of whichever decoder its `name` gives."""
