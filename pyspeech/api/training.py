"""The data, losses and networks of a task of your own. Importing this loads torch."""

from typing import Any

from pyspeech.configuration import validate
from pyspeech.data.plans import Examples, LengthBuckets, ShuffledChunks
from pyspeech.engine.task import Dataset, Sum, Task
from pyspeech.nn.attention_search import greedy as greedy_search
from pyspeech.nn.decoders import Decoder
from pyspeech.nn.decoders import State as DecoderState
from pyspeech.nn.encoders import Encoder
from pyspeech.nn.settings import DECODERS, ENCODERS, DecoderSettings, EncoderSettings
from pyspeech.nn.synthesis import Synthesiser
from pyspeech.settings import find_class

__all__ = [
    "Dataset",
    "Decoder",
    "DecoderState",
    "Encoder",
    "Examples",
    "LengthBuckets",
    "ShuffledChunks",
    "Sum",
    "Synthesiser",
    "Task",
    "build_decoder",
    "build_encoder",
    "greedy_search",
]


def build_encoder(name: str, features: int, **settings: Any) -> Encoder:
    """An encoder by its name and settings in YAML, for frames of so many features."""
    kind = find_class(name, ENCODERS, EncoderSettings)  # type: ignore[type-abstract]
    return validate(kind, {"name": name, **settings}, f"the encoder {name}").build(features)


def build_decoder(name: str, memory_width: int, vocabulary: int, **settings: Any) -> Decoder:
    """The same for a decoder. The vocabulary counts token 0, which begins and ends a sequence."""
    kind = find_class(name, DECODERS, DecoderSettings)  # type: ignore[type-abstract]
    chosen = validate(kind, {"name": name, **settings}, f"the decoder {name}")
    return chosen.build(memory_width, vocabulary)
