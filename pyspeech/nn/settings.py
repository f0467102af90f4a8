"""The `model` settings: which encoder, and its sizes. Reading them loads no torch."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo, field_validator

from pyspeech.settings import Settings, find_class

if TYPE_CHECKING:
    from pyspeech.nn.encoders import Encoder


class EncoderSettings(Settings):
    """Describes an encoder. Name a subclass of your own as `module:Class` in `model.name`."""

    name: str
    subsampling: int = Field(1, ge=1, le=8)
    """Input frames for each frame of output."""

    @abstractmethod
    def build(self, features: int) -> "Encoder":
        """Make the encoder for frames of `features` values."""


class FeedForwardSettings(EncoderSettings):
    name: str = "feedforward"
    layers: int = Field(4, ge=1)
    width: int = Field(512, ge=1)
    activation: Literal["sigmoid", "relu"] = "sigmoid"

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders import FeedForward

        return FeedForward(features, self)


class ConvolutionalSettings(EncoderSettings):
    name: str = "convolutional"
    channels: int = Field(32, ge=1)
    """Filters of the first convolution, over time and frequency."""
    layers: int = Field(4, ge=1)
    width: int = Field(128, ge=1)
    kernel: int = Field(9, ge=1)
    """Frames that each layer's convolution sees."""
    dropout: float = Field(0.0, ge=0, lt=1)

    @field_validator("kernel")
    @classmethod
    def _is_odd(cls, kernel: int) -> int:
        if kernel % 2 == 0:
            raise ValueError("must be odd, to have a centre")
        return kernel

    def build(self, features: int) -> "Encoder":
        from pyspeech.nn.encoders import Convolutional

        return Convolutional(features, self)


ENCODERS = {
    "feedforward": f"{__name__}:FeedForwardSettings",
    "convolutional": f"{__name__}:ConvolutionalSettings",
}


def _by_name(values: Any, info: ValidationInfo) -> Any:
    if not isinstance(values, Mapping):
        return values
    kind = find_class(values.get("name", "feedforward"), ENCODERS, EncoderSettings)  # type: ignore[type-abstract]
    return kind.model_validate(values, context=info.context)


AnyEncoder = Annotated[SerializeAsAny[EncoderSettings], BeforeValidator(_by_name)]
"""A field that holds the settings of whichever encoder its `name` gives."""
