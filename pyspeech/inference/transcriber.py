"""A trained recogniser, from audio to words."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.inference.front_end import Clip, FrontEnd, Piece
from pyspeech.inference.nbest import joined
from pyspeech.inference.recogniser import StreamingRecogniser, WordTimer
from pyspeech.inference.runner import NO_INPUT, Outputs
from pyspeech.inference.streaming.model import streaming_model
from pyspeech.inference.streaming.stream import PAUSE, Stream
from pyspeech.inference.transcript import Alternative, Transcript, Utterance
from pyspeech.inference.word_times import spread
from pyspeech.kaldi.ctm import TimedWord, read_file_and_channel
from pyspeech.kaldi.datadir import DataDir
from pyspeech.search.hypothesis import MAX_NBEST, Hypothesis

log = logging.getLogger(__name__)

PHRASE_BONUS, MAX_PHRASE_BONUS = 3.0, 20.0


class Transcriber:
    def __init__(
        self,
        model: str | Path,
        *,
        channel: int | None = None,
        device: str = "cpu",
        nbest: int = 0,
        phrases: Iterable[str] = (),
        phrase_bonus: float = PHRASE_BONUS,
        language: str | None = None,
    ) -> None:
        """`model` is an experiment, its `final`, its export, or a published model.

        That is Whisper or a CTC model, by its folder or its name on Hugging Face. Whisper takes a
        `language`, such as `de`; without one, it uses the one it was tuned for, or detects it.

        Each transcript gets up to `nbest` sentences. Each word of one of the `phrases` gets
        `phrase_bonus`, in natural logarithms, where the whole phrase is found. Both need a graph.
        """
        if not 0 <= nbest <= MAX_NBEST:
            raise UserError(f"an n-best list has 1 to {MAX_NBEST} sentences, not {nbest}")
        if not 0 < phrase_bonus <= MAX_PHRASE_BONUS:
            raise UserError(
                f"the phrases' bonus must be over 0 and at most {MAX_PHRASE_BONUS:g}, "
                f"not {phrase_bonus:g}"
            )
        favoured = [phrases] if isinstance(phrases, str) else list(phrases)
        self._model = model
        self._front_end = front_end = FrontEnd(Path(model), channel, cut=True, device=device)
        task, config, folder = front_end.task, front_end.config, front_end.folder
        search = task.chosen_search(config, folder)
        if language is not None:
            search = task.in_language(search, language)
        self._recogniser = task.open_recogniser(config, folder, [search], device)
        self._nbest, self._lattices = nbest, None
        if search.uses_lattices or nbest or favoured:
            self._lattices = task.open_lattice_search(folder, search, device)
            if favoured:
                self._lattices.favour(favoured, phrase_bonus)

    @property
    def has_confidences(self) -> bool:
        """Whether stage 4 calibrated the model, so that its words have a `confidence`."""
        return bool(self._lattices and self._lattices.second_pass.calibration)

    def require_confidences(self) -> None:
        if not self.has_confidences:
            raise UserError(
                f"{self._model} has no calibrated confidences; they need a graph, and stage 4 "
                "with --set decode.lattices=true"
            )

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

    def stream(
        self,
        *,
        rate: int | None = None,
        pause: float = PAUSE,
        key: str = "stream",
        align: bool = True,
    ) -> Stream:
        """A new stream of samples at `rate`, by default the model's. Streams share the model.

        An utterance ends after `pause` seconds of silence.
        """
        recogniser, aligner = self._recogniser, self._aligner if align else None
        model = streaming_model(self._front_end.config, self._front_end.folder, recogniser)
        assert isinstance(recogniser, StreamingRecogniser)

        def finish(utterance: Utterance, piece: Piece, outputs: Outputs) -> Transcript:
            [transcript] = self._assembled([(piece, outputs), (utterance, {})], aligner)
            return transcript

        rate = model.features.rate if rate is None else rate
        made = Stream(model, recogniser.incremental_search, finish, key=key, rate=rate, pause=pause)
        self._front_end.audio_input.warn_of_low_rate(key, rate)
        return made

    @cached_property
    def _aligner(self) -> WordTimer | None:
        if not (aligner := self._recogniser.word_timer()):
            log.warning("this model cannot align, so its words are spread over the loud parts")
        return aligner

    def _inputs(self, clips: Iterable[Clip]) -> Iterator[tuple[Piece | Utterance, Matrix]]:
        """Each clip's pieces, and then its utterance to mark the end."""
        for clip in clips:
            for piece in self._front_end.pieces(clip):
                yield piece, piece.inputs
            yield clip.utterance, NO_INPUT

    def _search(self, outputs: Outputs) -> Hypothesis[str]:
        if self._lattices:
            return self._lattices.search(self._recogniser.graph_scores(outputs), self._nbest)
        return self._recogniser.search(outputs)[0]

    def _transcripts(self, clips: Iterable[Clip], align: bool) -> Iterator[Transcript]:
        aligner = self._aligner if align else None
        yield from self._assembled(self._recogniser.runner.run(self._inputs(clips)), aligner)

    def _assembled(
        self, parts: Iterable[tuple[Piece | Utterance, Outputs]], aligner: WordTimer | None
    ) -> Iterator[Transcript]:
        timed: list[TimedWord] = []
        no_words = (Alternative("", 0.0, 0.0, 0.0),) if self._nbest else ()
        nbest: tuple[Alternative, ...] = no_words
        for part, outputs in parts:
            if isinstance(part, Utterance):
                timing = aligner.timing if aligner else "spread"
                yield Transcript(part, timing, tuple(timed), nbest=nbest)
                timed, nbest = [], no_words
                continue
            found = self._search(outputs)
            nbest = joined(nbest, found.nbest, self._nbest)
            if words := found.symbols:
                # A decoder may give more words than CTC has frames for, and a graph half a word.
                spans = aligner.align(words, outputs, part.loud) if aligner else None
                new = list(map(part.timed, words, spans or spread(words, part.loud)))
                for place, sure in enumerate(found.confidences or ()):
                    new[place] = replace(new[place], confidence=round(sure, 4))
                timed += new
