"""Trained models from Python. Faults in input raise `UserError`.

from pyspeech.api import Transcriber
model = Transcriber("exp/hybrid")
print(model.transcribe("talk.mp3"))
"""

from pyspeech.errors import UserError
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.tasks.recognition.aligner import Aligner
from pyspeech.tasks.recognition.formats import (
    to_ctm,
    to_json,
    to_phone_ctm,
    to_srt,
    to_text,
    to_textgrid,
)
from pyspeech.tasks.recognition.transcriber import Transcriber
from pyspeech.tasks.recognition.transcript import Transcript, Utterance

__all__ = [
    "Aligner",
    "TimedWord",
    "Transcriber",
    "Transcript",
    "UserError",
    "Utterance",
    "to_ctm",
    "to_json",
    "to_phone_ctm",
    "to_srt",
    "to_text",
    "to_textgrid",
]
