"""A trained recogniser, from audio to words."""

import logging
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from pyspeech.inference.front_end import Clip, FrontEnd
from pyspeech.inference.transcript import Transcript
from pyspeech.inference.word_times import ForcedAligner, spread
from pyspeech.kaldi.ctm import TimedWord, read_file_and_channel
from pyspeech.kaldi.datadir import DataDir
from pyspeech.tasks.recognition.system import read_search

log = logging.getLogger(__name__)


class Transcriber:
    def __init__(self, model: str | Path, *, channel: int | None = None) -> None:
        """`model` is a `final` folder, or the experiment that holds one."""
        self._front_end = front_end = FrontEnd(Path(model), channel, cut=True)
        self._search = read_search(front_end.config, front_end.folder)
        self._recognise = front_end.system.open_model(
            front_end.config, front_end.folder, [self._search]
        )

    def transcribe(self, audio: str | Path) -> list[str]:
        """The words in a file."""
        return [word.word for word in self.file(audio, align=False).words]

    def file(self, audio: str | Path, key: str | None = None, *, align: bool = True) -> Transcript:
        """The words with their times. `align=False` saves a second pass, and guesses the times."""
        with self._front_end.file(Path(audio), key) as clip:
            return self._transcript(clip, align)

    def directory(self, path: str | Path, *, align: bool = True) -> Iterator[Transcript]:
        """The same for each utterance of a Kaldi data directory, by recording and time."""
        data, files = DataDir.read(Path(path)), read_file_and_channel(Path(path))
        for clip in self._front_end.directory(Path(path), data):
            yield self._transcript(clip, align).in_file(files)

    @cached_property
    def _aligner(self) -> ForcedAligner | None:
        front_end = self._front_end
        aligner = front_end.system.open_aligner(front_end.config, front_end.folder, self._search)
        if not aligner:
            log.warning("this model cannot align, so its words are spread over the loud parts")
        return aligner

    def _transcript(self, clip: Clip, align: bool) -> Transcript:
        aligner = self._aligner if align else None
        timed: list[TimedWord] = []
        for piece in self._front_end.pieces(clip):
            if words := self._recognise(piece.inputs)[0]:
                loud = piece.is_loud()
                # A decoder may give more words than CTC has frames for, and a graph half a word.
                spans = aligner.align(words, piece.inputs, loud) if aligner else None
                timed += map(piece.timed, words, spans or spread(words, loud))
        return Transcript(clip.utterance, aligner.timing if aligner else "spread", tuple(timed))
