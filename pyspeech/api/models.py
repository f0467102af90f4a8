"""Trained models. Importing this loads torch.

from pyspeech.api.models import Transcriber
model = Transcriber("exp/hybrid")
print(model.transcribe("talk.mp3"))
"""

from pyspeech.tasks.events.detector import Detector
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
from pyspeech.tasks.speaker.embedder import Embedder
from pyspeech.tasks.speaker.verifier import Verdict, Verifier
from pyspeech.tasks.tts.voice import Voice

__all__ = [
    "Aligner",
    "Detector",
    "Embedder",
    "Transcriber",
    "Transcript",
    "Utterance",
    "Verdict",
    "Verifier",
    "Voice",
    "to_ctm",
    "to_json",
    "to_phone_ctm",
    "to_srt",
    "to_text",
    "to_textgrid",
]
