"""Trained models. Torch is loaded for `Voice`, and to open a model that is not exported.

from pyspeech.api.models import Transcriber
model = Transcriber("exp/hybrid")
print(model.transcribe("talk.mp3"))
"""

from typing import TYPE_CHECKING

from pyspeech.inference.aligner import Aligner
from pyspeech.inference.output_formats import (
    to_ctm,
    to_json,
    to_mismatches,
    to_phone_ctm,
    to_srt,
    to_text,
    to_textgrid,
)
from pyspeech.inference.streaming.stream import Stream
from pyspeech.inference.transcriber import Transcriber
from pyspeech.inference.transcript import Alternative, Mismatch, StreamResult, Transcript, Utterance
from pyspeech.tasks.events.detector import Detector
from pyspeech.tasks.speaker.embedder import Embedder
from pyspeech.tasks.speaker.verifier import Verdict, Verifier

if TYPE_CHECKING:
    from pyspeech.tasks.tts.voice import Voice

__all__ = [
    "Aligner",
    "Alternative",
    "Detector",
    "Embedder",
    "Mismatch",
    "Stream",
    "StreamResult",
    "Transcriber",
    "Transcript",
    "Utterance",
    "Verdict",
    "Verifier",
    "Voice",
    "to_ctm",
    "to_json",
    "to_mismatches",
    "to_phone_ctm",
    "to_srt",
    "to_text",
    "to_textgrid",
]


def __getattr__(name: str) -> type["Voice"]:
    if name != "Voice":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pyspeech.tasks.tts.voice import Voice

    return Voice
