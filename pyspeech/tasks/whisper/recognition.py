"""What the commands need to open a Whisper model, whether published or fine-tuned."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspeech.features.recording import Recording
from pyspeech.inference.recogniser import Decoding, PublishedTask, Recogniser
from pyspeech.pretrained.sources import require_transformers
from pyspeech.tasks.whisper import pieces
from pyspeech.tasks.whisper.markers import Markers
from pyspeech.tasks.whisper.saved import SavedModel
from pyspeech.tasks.whisper.settings import FRAMES_A_SECOND, WhisperConfig


class WhisperRecognition(PublishedTask):
    max_decoded_frames = 3600 * FRAMES_A_SECOND

    @classmethod
    def in_language(cls, search: Any, language: str) -> Decoding:
        return Decoding(language)

    @classmethod
    def own_pieces(cls, folder: Path, audio: Recording, channel: int) -> list[Recording]:
        return pieces.of_recording(audio, channel, SavedModel.at(folder).longest_frames)

    @classmethod
    def open_recogniser(
        cls, config: WhisperConfig, folder: Path, searches: Sequence[Decoding], device: str
    ) -> Recogniser:
        require_transformers("Whisper")
        saved = SavedModel.at(folder, config.model.source)
        if language := searches[0].language if searches else None:
            Markers.read(saved.folder, saved.name).check_language(language, saved.name)
        from pyspeech.tasks.whisper.recogniser import WhisperRecogniser

        return WhisperRecogniser(saved, language, device)
