"""The data, losses and networks of a task of your own. Importing this loads torch."""

from typing import Any

from pyspeech.configuration import validate
from pyspeech.data.plans import Examples, LengthBuckets, ShuffledChunks
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.task import Dataset, Sum, Task
from pyspeech.engine.trainer import Trainer
from pyspeech.nn.decoders.base import Decoder
from pyspeech.nn.decoders.base import State as DecoderState
from pyspeech.nn.decoders.settings import AnyDecoder
from pyspeech.nn.encoders.base import Encoder
from pyspeech.nn.encoders.settings import AnyEncoder
from pyspeech.nn.synthesis.base import Synthesizer
from pyspeech.schedule.rules import Schedule
from pyspeech.search.attention_search import greedy_tokens as greedy_search
from pyspeech.settings import Settings

__all__ = [
    "Dataset",
    "Decoder",
    "DecoderState",
    "Encoder",
    "Examples",
    "LengthBuckets",
    "Ranks",
    "Schedule",
    "ShuffledChunks",
    "Sum",
    "Synthesizer",
    "Task",
    "Trainer",
    "build_decoder",
    "build_encoder",
    "greedy_search",
]


class _Encoding(Settings):
    encoder: AnyEncoder


class _Decoding(Settings):
    decoder: AnyDecoder


def build_encoder(name: str, features: int, **settings: Any) -> Encoder:
    """An encoder by its name and settings in YAML, for frames of so many features."""
    chosen = validate(_Encoding, {"encoder": {"name": name, **settings}}, "build_encoder")
    return chosen.encoder.build(features)


def build_decoder(name: str, memory_width: int, vocabulary: int, **settings: Any) -> Decoder:
    """The same for a decoder. The vocabulary counts token 0, which begins and ends a sequence."""
    chosen = validate(_Decoding, {"decoder": {"name": name, **settings}}, "build_decoder")
    return chosen.decoder.build(memory_width, vocabulary)
