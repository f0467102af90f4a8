"""A trained recogniser, from audio and its text to the times of words and phones."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError, some
from pyspeech.inference.front_end import Clip, FrontEnd, Piece
from pyspeech.inference.runner import NO_INPUT, Outputs
from pyspeech.inference.transcript import Transcript, Utterance
from pyspeech.kaldi.ctm import TimedWord, read_file_and_channel
from pyspeech.kaldi.datadir import DataDir
from pyspeech.tokens.typed_text import Word, find_words

log = logging.getLogger(__name__)


class Aligner:
    def __init__(
        self,
        model: str | Path,
        *,
        lexicon: str | Path | None = None,
        channel: int | None = None,
        device: str = "cpu",
    ) -> None:
        """`model` is a `final` folder, or its experiment. `lexicon` adds to the model's own."""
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
        [transcript] = self._transcripts(
            self._front_end.files([(key, Path(audio))]), lambda _: words
        )
        return transcript

    def directory(self, path: str | Path) -> Iterator[Transcript]:
        """The same for each utterance of a Kaldi data directory, by recording and time."""
        data = DataDir.read(Path(path))
        if data.text is None:
            raise UserError(f"{path} has no `text`; alignment needs the words")
        texts, files = self._words(data.text), read_file_and_channel(Path(path))
        clips = self._front_end.directory(Path(path), data)
        for transcript in self._transcripts(clips, texts.__getitem__):
            yield transcript.in_file(files)

    def _words(self, texts: Mapping[str, str]) -> dict[str, list[Word]]:
        """Each text's words. Those that the model does not know are refused, all at once."""
        found = {key: find_words(text, self._knows) for key, text in texts.items()}
        unknown = [(key, w.typed) for key, words in found.items() for w in words if not w.known]
        if unknown:
            counts = Counter(word for _, word in unknown).most_common()
            remedy = (
                ", or give a lexicon of them in the model's phones" * self._aligner.takes_lexicon
            )
            raise UserError(
                f"the model does not know {some(f'{w} ({n})' for w, n in counts)}, first "
                f"in {unknown[0][0]}; respell such words{remedy}"
            )
        return found

    def _transcripts(
        self, clips: Iterable[Clip], words_of: Callable[[str], Sequence[Word]]
    ) -> Iterator[Transcript]:
        def inputs() -> Iterator[tuple[tuple[Utterance, Piece | None], Matrix]]:
            for clip in clips:
                has_words = words_of(clip.utterance.key)
                piece = next(self._front_end.pieces(clip), None) if has_words else None
                yield (clip.utterance, piece), piece.inputs if piece else NO_INPUT

        for (utterance, piece), outputs in self._runner.run(inputs()):
            yield self._transcript(utterance, words_of(utterance.key), piece, outputs)

    def _transcript(
        self, utterance: Utterance, words: Sequence[Word], piece: Piece | None, outputs: Outputs
    ) -> Transcript:
        key, timing = utterance.key, self._aligner.timing
        if not words:
            return Transcript(utterance, timing, ())
        known = [word.known for word in words if word.known]
        try:
            spans = self._aligner.align(known, outputs, piece.loud, gaps=True) if piece else None
        except UserError as error:
            raise UserError(f"{key}: {error}") from None
        if not (piece and spans and any(spans)):
            raise UserError(
                f"{key}: the audio is silent, or too short for its {len(words)} words; "
                "check that the text belongs to it"
            )
        timed, reached = [], round(utterance.start, 3)
        for word, parts in zip(words, spans, strict=True):
            unspoken = TimedWord(word.typed, reached, reached)
            timed.append(piece.timed(word.typed, parts) if parts else unspoken)
            reached = timed[-1].end
        if skipped := [w.typed for w, parts in zip(words, spans, strict=True) if not parts]:
            log.warning("%s: these words were not heard, and last 0 s: %s", key, some(skipped))
        phones = tuple(piece.timed(span.name, [span]) for word in spans for span in word)
        return Transcript(utterance, timing, tuple(timed), phones)
