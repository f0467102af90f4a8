"""A trained recogniser, from audio to words."""

import logging
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.inference.front_end import Clip, FrontEnd, Piece
from pyspeech.inference.runner import NO_INPUT
from pyspeech.inference.transcript import Transcript, Utterance
from pyspeech.inference.word_times import ForcedAligner, spread
from pyspeech.kaldi.ctm import TimedWord, read_file_and_channel
from pyspeech.kaldi.datadir import DataDir

log = logging.getLogger(__name__)


class Transcriber:
    def __init__(
        self, model: str | Path, *, channel: int | None = None, device: str = "cpu"
    ) -> None:
        """`model` is a `final` folder, or the experiment that holds one."""
        self._front_end = front_end = FrontEnd(Path(model), channel, cut=True)
        task, config, folder = front_end.task, front_end.config, front_end.folder
        search = task.chosen_search(config, folder)
        self._recogniser = task.open_recogniser(config, folder, [search], device)

    def transcribe(self, audio: str | Path) -> list[str]:
        """The words in a file."""
        return [word.word for word in self.file(audio, align=False).words]

    def file(self, audio: str | Path, key: str | None = None, *, align: bool = True) -> Transcript:
        """The words with their times. `align=False` skips forced alignment, and guesses them."""
        [transcript] = self.files([(key, Path(audio))], align=align)
        return transcript

    def files(
        self, files: Iterable[tuple[str | None, Path]], *, align: bool = True
    ) -> Iterator[Transcript]:
        """The same for several files, each with its key, which go through the network together."""
        return self._transcripts(self._front_end.files(files), align)

    def directory(self, path: str | Path, *, align: bool = True) -> Iterator[Transcript]:
        """The same for each utterance of a Kaldi data directory, by recording and time."""
        data, files = DataDir.read(Path(path)), read_file_and_channel(Path(path))
        for transcript in self._transcripts(self._front_end.directory(Path(path), data), align):
            yield transcript.in_file(files)

    @cached_property
    def _aligner(self) -> ForcedAligner | None:
        if not (aligner := self._recogniser.aligner()):
            log.warning("this model cannot align, so its words are spread over the loud parts")
        return aligner

    def _inputs(self, clips: Iterable[Clip]) -> Iterator[tuple[Piece | Utterance, Matrix]]:
        """Each clip's pieces, and then its utterance to mark the end."""
        for clip in clips:
            for piece in self._front_end.pieces(clip):
                yield piece, piece.inputs
            yield clip.utterance, NO_INPUT

    def _transcripts(self, clips: Iterable[Clip], align: bool) -> Iterator[Transcript]:
        aligner = self._aligner if align else None
        timed: list[TimedWord] = []
        for part, outputs in self._recogniser.runner.run(self._inputs(clips)):
            if isinstance(part, Utterance):
                yield Transcript(part, aligner.timing if aligner else "spread", tuple(timed))
                timed = []
            elif words := self._recogniser.search(outputs)[0].symbols:
                # A decoder may give more words than CTC has frames for, and a graph half a word.
                spans = aligner.align(words, outputs, part.loud) if aligner else None
                timed += map(part.timed, words, spans or spread(words, part.loud))
