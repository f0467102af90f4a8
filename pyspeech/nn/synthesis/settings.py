"""Which synthesiser to build, and its sizes. Reading these settings loads no torch."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveInt, SerializeAsAny

from pyspeech.nn.settings import BlockSettings, DropoutRate, Kernel
from pyspeech.settings import Settings, by_name

if TYPE_CHECKING:
    from pyspeech.nn.synthesis.base import Synthesizer


class SynthesizerSettings(Settings):
    """Describes a synthesiser. Name a subclass of your own as `module:Class` in `model.name`."""

    name: str
    frames_per_step: int = Field(2, ge=1, le=16)
    """The reduction factor: mel frames per decoder step."""
    dropout: DropoutRate = 0.1
    """The dropout probability."""
    channels: PositiveInt = 128
    """The width of the token embedding, and of the convolutions over tokens and in the post-net."""
    kernel: Kernel = 5
    """The kernel size of each convolution, in tokens or frames."""
    token_convolutions: PositiveInt = 3
    """Convolutions over the tokens, before the encoder."""
    prenet_width: PositiveInt = 64
    """Units in each layer of the pre-net, through which the last frame is fed back."""
    prenet_dropout: DropoutRate = 0.5
    """The dropout probability in the pre-net."""
    postnet_layers: int = Field(5, ge=2)
    """Convolutions in the post-net."""

    @abstractmethod
    def build(self, vocabulary: int, bins: int) -> "Synthesizer":
        """Make the synthesiser for this vocabulary size and number of mel bins."""


class TacotronSettings(SynthesizerSettings):
    name: str = "tacotron2"
    encoder_width: PositiveInt = 64
    """Cells in each direction."""
    width: PositiveInt = 256
    """Cells in each of the decoder's two layers."""
    attention_width: PositiveInt = 64
    """The attention dimension."""
    location_reach: PositiveInt = 15
    """The half-width of the location filters, in tokens."""

    def build(self, vocabulary: int, bins: int) -> "Synthesizer":
        from pyspeech.nn.synthesis.tacotron import Tacotron

        return Tacotron(vocabulary, bins, self)


class TransformerTtsSettings(SynthesizerSettings, BlockSettings):
    name: str = "transformer"
    encoder_layers: PositiveInt = 4
    """The encoder's blocks; `layers` counts the decoder's."""

    def build(self, vocabulary: int, bins: int) -> "Synthesizer":
        from pyspeech.nn.synthesis.transformer_tts import TransformerTts

        return TransformerTts(vocabulary, bins, self)


SYNTHESISERS = {
    "tacotron2": f"{__name__}:TacotronSettings",
    "transformer": f"{__name__}:TransformerTtsSettings",
}

AnySynthesiser = Annotated[
    SerializeAsAny[SynthesizerSettings], by_name(SynthesizerSettings, SYNTHESISERS, "tacotron2")
]
"""A field that holds the settings of whichever synthesiser its `name` gives."""
