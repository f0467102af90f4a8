"""A trained recogniser, from audio and its text to the times of words and phones."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pyspeech import textfile
from pyspeech.errors import UserError, some
from pyspeech.kaldi.datadir import DataDir
from pyspeech.tasks.recognition.listener import Clip, Listener
from pyspeech.tasks.recognition.transcript import Transcript

# These are read aloud, or mark a noise.
_NOT_PUNCTUATION = set("%&#@[]")
_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")


class Aligner:
    def __init__(
        self, model: str | Path, *, lexicon: str | Path | None = None, channel: int | None = None
    ) -> None:
        """`model` is a `final` folder, or its experiment. `lexicon` adds to the model's own."""
        self._listener = listener = Listener(Path(model), channel, cut=False)
        aligner = listener.system.open_aligner(listener.config, listener.folder, None)
        if not aligner:
            raise UserError(
                f"{model} cannot align; that takes a model with CTC, or a hybrid that was trained "
                "without targets.alignments"
            )
        if lexicon:
            aligner.add_lexicon(Path(lexicon))
        self._aligner = aligner

    def file(self, audio: str | Path, text: str, key: str | None = None) -> Transcript:
        """Find when the words of `text` are said in a file."""
        words = self._words(text)
        forms = self._forms({str(audio): words})
        with self._listener.file(Path(audio), key) as clip:
            return self._transcript(clip, words, forms)

    def directory(self, path: str | Path) -> Iterator[Transcript]:
        """The same for each utterance of a Kaldi data directory, by recording and time."""
        data = DataDir.read(Path(path))
        if data.text is None:
            raise UserError(f"{path} has no `text`; alignment needs the words")
        texts = {key: self._words(text) for key, text in data.text.items()}
        forms = self._forms(texts)
        for clip in self._listener.directory(Path(path), data):
            yield self._transcript(clip, texts[clip.utterance.key], forms)

    def _words(self, text: str) -> list[str]:
        """An unknown word with hyphens is taken as its parts."""
        pieces = (
            [word] if self._form(word) else _HYPHEN.split(word) for word in textfile.words(text)
        )
        return [part for parts in pieces for part in parts]

    def _forms(self, texts: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """Each word as the model knows it. Punctuation that stands alone is left out."""
        counts = Counter(word for words in texts.values() for word in words)
        forms = {word: form for word in counts if (form := self._form(word))}
        unknown = {w: n for w, n in counts.most_common() if w not in forms and _bare(w)}
        if unknown:
            first = next(key for key, words in texts.items() if unknown.keys() & words)
            remedy = (
                ", or give a lexicon of them in the model's phones" * self._aligner.takes_lexicon
            )
            raise UserError(
                f"the model does not know {some(f'{w} ({n})' for w, n in unknown.items())}, first "
                f"in {first}; respell such words{remedy}"
            )
        return forms

    def _form(self, word: str) -> str | None:
        spellings = dict.fromkeys([word, _bare(word.replace("’", "'"))])
        forms = (form for each in spellings if each for form in (each, each.lower(), each.upper()))
        return next(filter(self._aligner.knows, forms), None)

    def _transcript(self, clip: Clip, text: Sequence[str], forms: Mapping[str, str]) -> Transcript:
        words, timing = [word for word in text if word in forms], self._aligner.timing
        if not words:
            return Transcript(clip.utterance, timing, ())
        for piece in self._listener.pieces(clip):
            known = [forms[word] for word in words]
            if spans := self._aligner.align(known, piece.inputs, piece.is_loud()):
                phones = tuple(piece.timed(span.name, [span]) for word in spans for span in word)
                timed = tuple(map(piece.timed, words, spans))
                return Transcript(clip.utterance, timing, timed, phones)
        raise UserError(
            f"{clip.utterance.key}: the audio is silent, or too short for its {len(words)} words; "
            "check that the text belongs to it"
        )


def _bare(word: str) -> str:
    """A word without the punctuation around it."""
    marks = {mark for mark in word if unicodedata.category(mark).startswith("P")}
    return word.strip("".join(marks - _NOT_PUNCTUATION))
