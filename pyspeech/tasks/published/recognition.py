"""What the commands need to open a published CTC model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspeech.inference.recogniser import PublishedTask, Recogniser
from pyspeech.nn.encoders.settings import PretrainedSettings
from pyspeech.tasks.asr.settings import AsrConfig


class PublishedCtc(PublishedTask):
    max_decoded_frames = 12_000

    @classmethod
    def open_recogniser(
        cls, config: AsrConfig, folder: Path, searches: Sequence[Any], device: str
    ) -> Recogniser:
        from pyspeech.tasks.published.ctc import CtcRecogniser

        assert isinstance(config.model, PretrainedSettings)
        return CtcRecogniser(config, folder, config.model.source, device)
