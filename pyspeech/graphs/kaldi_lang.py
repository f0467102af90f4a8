"""Kaldi's dictionary folder (data/local/dict) and language folder (data/lang)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from pyspeech.errors import UserError
from pyspeech.graphs.fst import Fst
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.word_table import WORDS_FILE, read_words
from pyspeech.lm.vocabulary import is_symbol
from pyspeech.storage import textfile

GRAMMAR_FILE = "G.fst"
LANG_LEXICON = "phones/align_lexicon.txt"

_LEXICONS = ("lexiconp.txt", "lexicon.txt")
_SILENCE_PHONES, _OPTIONAL_SILENCE = "silence_phones.txt", "optional_silence.txt"
_POSITION = re.compile(r"(?<=.)_[BEIS]$")


def lexicon_in(folder: Path) -> Path | None:
    """As in Kaldi, the lexicon with probabilities comes first."""
    return next((folder / name for name in _LEXICONS if (folder / name).is_file()), None)


def lexicon_files(path: Path) -> list[Path]:
    """The files that `read_lexicon` reads."""
    if not (lexicon := lexicon_in(path)):
        return [path]
    return [lexicon, path / _SILENCE_PHONES, path / _OPTIONAL_SILENCE]


def read_lexicon(path: Path, *, strip_stress: bool = False) -> Lexicon:
    """Read a lexicon's file, or a dictionary folder, whose optional silence becomes SIL."""
    if not (file := lexicon_in(path)):
        return Lexicon.read(path, strip_stress=strip_stress)
    optional = _phones(path / _OPTIONAL_SILENCE)
    if len(optional) > 1:
        raise UserError(f"{path / _OPTIONAL_SILENCE}: expected one phone, not {len(optional)}")
    lexicon = Lexicon.read(file, strip_stress=strip_stress, silence=optional)
    return replace(lexicon, noises=frozenset(_phones(path / _SILENCE_PHONES)))


def _phones(path: Path) -> list[str]:
    return textfile.words(textfile.read_text(path)) if path.exists() else []


def lang_files(folder: Path) -> list[Path]:
    return [folder / name for name in (GRAMMAR_FILE, WORDS_FILE, LANG_LEXICON)]


def read_lang_lexicon(folder: Path, *, strip_stress: bool = False) -> Lexicon:
    """Read a language folder's lexicon, if it has one, without word-position suffixes."""
    path = folder / LANG_LEXICON
    if not path.exists():
        return Lexicon({})
    rows = [(number, textfile.fields(line)) for number, line in textfile.read_lines(path)]
    for number, fields in rows:
        if len(fields) < 3:
            raise UserError(f"{path}, line {number}: expected a word twice, and then its phones")
    silence = [fields[2] for _, fields in rows if fields[0] == "<eps>"]
    entries = [(n, word, phones) for n, (word, _, *phones) in rows if not is_symbol(word)]
    if all(_POSITION.search(phone) for _, _, phones in entries for phone in phones):
        entries = [(n, word, [_POSITION.sub("", p) for p in phones]) for n, word, phones in entries]
    weighted = [(number, word, tuple(phones), 1.0) for number, word, phones in entries]
    return Lexicon.of_entries(path, weighted, strip_stress, silence)


@dataclass(frozen=True)
class CompiledGrammar:
    """A language folder's G.fst. Arcs with #0, <s> or </s> read no word."""

    source: Path
    fst: Fst
    symbols: Mapping[int, str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        path, table = folder / GRAMMAR_FILE, folder / WORDS_FILE
        if not table.is_file():
            raise UserError(f"{path} needs the {WORDS_FILE} that it was compiled with beside it")
        fst, symbols = Fst.read(path), {0: "<eps>", **read_words(table)}
        used = np.unique(fst.arcs["output"]).tolist()
        if unnamed := [label for label in used if label not in symbols]:
            raise UserError(
                f"{path} has the label {unnamed[0]}, which {table} lacks; "
                f"give the {WORDS_FILE} that it was compiled with"
            )
        return cls(path, fst, {label: symbols[label] for label in used})

    @property
    def words(self) -> set[str]:
        return {word for word in self.symbols.values() if not is_symbol(word)}

    def acceptor(self, labels: Mapping[str, int]) -> Fst | None:
        ours = [0 if is_symbol(word) else labels.get(word, -1) for word in self.symbols.values()]
        arcs = self.fst.arcs.copy()
        places = np.searchsorted(list(self.symbols), arcs["output"])
        arcs["input"] = arcs["output"] = np.array(ours, int)[places]
        kept = (arcs["input"] >= 0) & np.isfinite(arcs["cost"])
        return replace(self.fst, sources=self.fst.sources[kept], arcs=arcs[kept]).connected()
