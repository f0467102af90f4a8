"""A trained recogniser, from audio and its text to the times of words and phones."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from pyspeech.errors import UserError, some
from pyspeech.inference.front_end import Clip, FrontEnd
from pyspeech.inference.transcript import Transcript
from pyspeech.kaldi.ctm import TimedWord, read_file_and_channel
from pyspeech.kaldi.datadir import DataDir
from pyspeech.tokens.typed_text import Word, find_words

log = logging.getLogger(__name__)


class Aligner:
    def __init__(
        self, model: str | Path, *, lexicon: str | Path | None = None, channel: int | None = None
    ) -> None:
        """`model` is a `final` folder, or its experiment. `lexicon` adds to the model's own."""
        self._front_end = front_end = FrontEnd(Path(model), channel, cut=False)
        aligner = front_end.system.open_aligner(front_end.config, front_end.folder, None)
        if not aligner:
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
        with self._front_end.file(Path(audio), key) as clip:
            return self._transcript(clip, words)

    def directory(self, path: str | Path) -> Iterator[Transcript]:
        """The same for each utterance of a Kaldi data directory, by recording and time."""
        data = DataDir.read(Path(path))
        if data.text is None:
            raise UserError(f"{path} has no `text`; alignment needs the words")
        texts, files = self._words(data.text), read_file_and_channel(Path(path))
        for clip in self._front_end.directory(Path(path), data):
            yield self._transcript(clip, texts[clip.utterance.key]).in_file(files)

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

    def _transcript(self, clip: Clip, words: Sequence[Word]) -> Transcript:
        key, timing = clip.utterance.key, self._aligner.timing
        if not words:
            return Transcript(clip.utterance, timing, ())
        known = [word.known for word in words if word.known]
        for piece in self._front_end.pieces(clip):
            try:
                spans = self._aligner.align(known, piece.inputs, piece.is_loud(), gaps=True)
            except UserError as error:
                raise UserError(f"{key}: {error}") from None
            if not spans or not any(spans):
                break
            timed, reached = [], round(clip.utterance.start, 3)
            for word, parts in zip(words, spans, strict=True):
                unspoken = TimedWord(word.typed, reached, reached)
                timed.append(piece.timed(word.typed, parts) if parts else unspoken)
                reached = timed[-1].end
            if skipped := [w.typed for w, parts in zip(words, spans, strict=True) if not parts]:
                log.warning("%s: these words were not heard, and last 0 s: %s", key, some(skipped))
            phones = tuple(piece.timed(span.name, [span]) for word in spans for span in word)
            return Transcript(clip.utterance, timing, tuple(timed), phones)
        raise UserError(
            f"{key}: the audio is silent, or too short for its {len(words)} words; "
            "check that the text belongs to it"
        )
