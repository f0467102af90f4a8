"""Sentences as one array of word ids."""

import logging
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from pyspeech.errors import UserError, some
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.lm.arpa import DATA_LINE, END, START
from pyspeech.storage import textfile

log = logging.getLogger(__name__)

MAX_WORDS = 100_000_000
"""In all the files of one text, counting two marks for each sentence."""
START_ID, END_ID = 0, 1

Normalise = Callable[[list[str]], list[str]]
"""Turns the words of a sentence, as they are written, into those that are spoken."""

# Fewer lines may well begin with different words by chance.
_LINES_TO_SUSPECT_IDS = 20


@dataclass(frozen=True, eq=False)
class Text:
    words: Sequence[str]
    """The word of each id. START and END come first."""
    ids: np.ndarray
    """(tokens,) every sentence, between START_ID and END_ID."""

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> Self:
        """Sentence marks among the words are dropped."""
        numbers = defaultdict(count(2).__next__, {START: -1, END: -1})
        tokens = array("i")
        for sentence in sentences:
            tokens.append(START_ID)
            tokens.extend(map(numbers.__getitem__, sentence))
            tokens.append(END_ID)
            if len(tokens) > MAX_WORDS:
                raise UserError(
                    f"the text is longer than the limit of {MAX_WORDS:,} words; use part of it, "
                    "or give an ARPA file from a toolkit that counts on disk, such as KenLM"
                )
        ids = np.frombuffer(tokens, np.intc)
        return cls(list(numbers), ids[ids >= 0])

    @classmethod
    def read(
        cls, paths: Sequence[Path], *, kaldi_text: bool = False, normalise: Normalise | None = None
    ) -> Self:
        """Read a sentence from each line. In Kaldi's `text`, an utterance id comes before it."""
        text = cls.of(words for path in paths for words in _sentences(path, kaldi_text, normalise))
        if not kaldi_text and text._begins_with_ids():
            log.warning(
                "%s: every line begins with a word that occurs nowhere else, such as %s. If "
                "these are utterance ids, remove them, or give `pyspeech lm` --kaldi-text",
                some(map(str, paths)),
                text.words[2],
            )
        return text

    @property
    def sentences(self) -> int:
        return int(np.count_nonzero(self.ids == END_ID))

    def counts(self) -> Counter[str]:
        """How often each word occurs, without the sentence marks."""
        counts = np.bincount(self.ids, minlength=len(self.words))
        return Counter(dict(zip(self.words[2:], counts[2:].tolist(), strict=True)))

    def respelled(self, spellings: Iterable[str]) -> "Text":
        """Replace the words, given in the order of `words[2:]`. Several may become one."""
        numbers = defaultdict(count(2).__next__, {START: START_ID, END: END_ID})
        new = np.array([START_ID, END_ID, *map(numbers.__getitem__, spellings)], np.int32)
        return Text(list(numbers), new[self.ids])

    def _begins_with_ids(self) -> bool:
        firsts = self.ids[1:][self.ids[:-1] == START_ID]
        if len(firsts) < _LINES_TO_SUSPECT_IDS or len(self.ids) <= 3 * len(firsts):
            return False
        return bool((np.bincount(self.ids)[firsts] == 1).all())


def _sentences(path: Path, kaldi_text: bool, normalise: Normalise | None) -> Iterator[list[str]]:
    empty = True
    for words in read_transcripts(path).values() if kaldi_text else _lines(path):
        if normalise and not (words := normalise(words)):
            continue
        empty = empty and set(words) <= {START, END}
        yield words
    if empty:
        expected = "lines of `utterance words...`" if kaldi_text else "a sentence on each line"
        raise UserError(f"{path}: no words; expected {expected}")


def _lines(path: Path) -> Iterator[list[str]]:
    for number, line in textfile.read_lines(path):
        words = textfile.words(line)
        if words == [DATA_LINE]:
            raise UserError(
                f"{path}, line {number}: {DATA_LINE} begins an ARPA model; "
                "give plain text here, with a sentence on each line"
            )
        yield words
