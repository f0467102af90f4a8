"""A trained recogniser, from audio and its text to the times of words and phones."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError, some
from pyspeech.features.sound_files import scratch_file
from pyspeech.inference.front_end import Clip, FrontEnd, Piece
from pyspeech.inference.marked_transcript import MarkedTranscript
from pyspeech.inference.runner import NO_INPUT, Outputs
from pyspeech.inference.stored_scores import StoredScores
from pyspeech.inference.transcript import MAX_DOUBT, Transcript, Utterance
from pyspeech.kaldi.ctm import read_file_and_channel
from pyspeech.kaldi.datadir import DataDir
from pyspeech.search.forced import Gaps
from pyspeech.search.long_alignment import align_long
from pyspeech.tokens.normalisation import check_language, normalise
from pyspeech.tokens.typed_text import Word, find_words

log = logging.getLogger(__name__)

_WINDOW_SECONDS = 40

_Pieces = Iterator[tuple[Piece, Matrix]]
"""A clip's pieces, each with its scores."""


class Aligner:
    def __init__(
        self,
        model: str | Path,
        *,
        lexicon: str | Path | None = None,
        channel: int | None = None,
        device: str = "cpu",
        language: str | None = None,
        skip_unknown: bool = False,
        max_doubt: float = MAX_DOUBT,
    ) -> None:
        """`model` is as for `Transcriber`. `lexicon` adds to the model's own.

        Given a `language`, the text is normalised, with numbers as words. With `skip_unknown`,
        words that the model lacks are marked instead of refused. A place where text and speech
        differ is marked if its doubt is over `max_doubt`.
        """
        if not max_doubt >= 0:
            raise UserError(f"the most doubt to allow must be 0 or more, not {max_doubt:g}")
        check_language(language)
        self._language, self._skip_unknown, self._max_doubt = language, skip_unknown, max_doubt
        self._front_end = front_end = FrontEnd(Path(model), channel, cut=False, device=device)
        recogniser = front_end.task.open_recogniser(front_end.config, front_end.folder, (), device)
        self._runner = recogniser.runner
        if not (aligner := recogniser.aligner()):
            raise UserError(
                f"{model} cannot align; that takes a model with CTC, or a hybrid that was trained "
                "without targets.alignments"
            )
        if lexicon:
            aligner.add_lexicon(Path(lexicon))
        self._aligner, self._knows = aligner, lru_cache(100_000)(aligner.knows)

    def file(self, audio: str | Path, text: str, key: str | None = None) -> Transcript:
        """Find when the words of `text` are said in a file."""
        [words] = self._words({str(audio): text}).values()
        [transcript] = self._aligned(self._front_end.files([(key, Path(audio))]), lambda _: words)
        return transcript

    def directory(self, path: str | Path) -> Iterator[Transcript]:
        """The same for each utterance of a Kaldi data directory, by recording and time."""
        data = DataDir.read(Path(path))
        texts, files = (
            self._words(require_text(Path(path), data)),
            read_file_and_channel(Path(path)),
        )
        clips = self._front_end.directory(Path(path), data)
        for transcript in self._aligned(clips, texts.__getitem__):
            yield transcript.in_file(files)

    def compare(self, path: Path, data: DataDir) -> Iterator[Transcript]:
        """Like `directory`, for cleaning data: any fault of a text is only marked.

        Words are in the model's spelling, and there are no phones.
        """
        texts = require_text(path, data)
        for utterance, pieces in self._scored(self._front_end.directory(path, data)):
            found = self._find_words(texts[utterance.key])
            spell = self._aligner.as_recognised
            words = [Word(spell(known) if known else typed, known) for typed, known in found]
            marked = MarkedTranscript(self._aligner, words, self._max_doubt, phones=False)
            if not self._search(utterance, pieces, marked):
                marked.add_silence()
            yield marked.finish(utterance)

    def _find_words(self, text: str) -> list[Word]:
        return find_words(normalise(text, self._language) if self._language else text, self._knows)

    def _words(self, texts: Mapping[str, str]) -> dict[str, list[Word]]:
        """Each text's words. Those that the model does not know are refused, all at once."""
        found = {key: self._find_words(text) for key, text in texts.items()}
        unknown = [(key, w.typed) for key, words in found.items() for w in words if not w.known]
        if unknown and not self._skip_unknown:
            counts = Counter(word for _, word in unknown).most_common()
            remedy = (
                ", or give a lexicon of them in the model's phones" * self._aligner.takes_lexicon
            )
            raise UserError(
                f"the model does not know {some(f'{w} ({n})' for w, n in counts)}, first "
                f"in {unknown[0][0]}; respell such words{remedy}. --language spells out numbers, "
                "and --skip-unknown aligns the other words"
            )
        return found

    def _aligned(
        self, clips: Iterable[Clip], words_of: Callable[[str], Sequence[Word]]
    ) -> Iterator[Transcript]:
        for utterance, pieces in self._scored(clips):
            words = words_of(utterance.key)
            marked = MarkedTranscript(self._aligner, words, self._max_doubt, phones=True)
            if not self._search(utterance, pieces, marked) and words:
                raise UserError(
                    f"{utterance.key}: the audio is silent, or too short for its {len(words)} "
                    "words; check that the text belongs to it"
                )
            transcript = marked.finish(utterance)
            _warn_of_mismatches(transcript)
            yield transcript

    def _scored(self, clips: Iterable[Clip]) -> Iterator[tuple[Utterance, _Pieces]]:
        """Each clip's pieces must all be taken before the next clip is."""

        def inputs() -> Iterator[tuple[tuple[Utterance, Piece | None], Matrix]]:
            for clip in clips:
                for piece in self._front_end.pieces(clip):
                    yield (clip.utterance, piece), piece.inputs
                yield (clip.utterance, None), NO_INPUT

        def pieces(piece: Piece | None, outputs: Outputs) -> _Pieces:
            while piece:
                if outputs and len(scores := self._aligner.scores(outputs)):
                    yield piece, scores
                (_, piece), outputs = next(stream)

        stream = self._runner.run(inputs())
        for (utterance, piece), outputs in stream:
            yield utterance, pieces(piece, outputs)

    def _search(self, utterance: Utterance, pieces: _Pieces, marked: MarkedTranscript) -> bool:
        """Add a clip's alignment to its transcript. False if it has no sound."""
        if not (first := list(islice(pieces, 2))):
            return False
        aligner, words, (piece, scores) = self._aligner, marked.known, first[0]
        try:
            if len(first) == 1 and self._can_fit(words, len(scores)):
                found = aligner.force(words, scores, Gaps.ALLOWED) or [[] for _ in words]
                marked.add(0, found, scores, piece)
                return True
            window = round(_WINDOW_SECONDS / piece.shift / aligner.frames_per_output)
            with scratch_file() as file:
                stored = StoredScores(file, chain(first, pieces), aligner.frames_per_output)
                for frames, which, found in align_long(aligner, words, stored, window):
                    marked.add(which.start, found, stored[frames], stored.piece(frames))
        except UserError as error:
            raise UserError(f"{utterance.key}: {error}") from None
        return True

    def _can_fit(self, words: Sequence[str], frames: int) -> bool:
        units = sum(len(self._aligner.spell(word)) * n for word, n in Counter(words).items())
        return units * self._aligner.shortest_unit <= frames


def require_text(path: Path, data: DataDir) -> Mapping[str, str]:
    if data.text is None:
        raise UserError(f"{path} has no `text`; alignment needs the words")
    return data.text


def _warn_of_mismatches(transcript: Transcript) -> None:
    key = transcript.utterance.key
    if untimed := [word.word for word in transcript.words if word.start == word.end]:
        log.warning("%s: these words were not heard, and last 0 s: %s", key, some(untimed))
    for kind, what in (
        ("untranscribed", "the text lacks the speech"),
        ("different", "the words sound unlike the speech"),
    ):
        if found := [each for each in transcript.mismatches if each.kind == kind]:
            times = some(f"{each.start:.1f}-{each.end:.1f} s" for each in found)
            log.warning("%s: %s at %s", key, what, times)
