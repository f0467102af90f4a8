"""Pronunciation lexicons in the formats of Kaldi, Sphinx and CMUdict."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from pyspeech.errors import UserError
from pyspeech.graphs.lexicon_entries import Entry, read_entries, read_plain_entries
from pyspeech.storage import atomic

log = logging.getLogger(__name__)

SILENCE = "SIL"
GARBAGE = "SPN"

Pronunciation = tuple[str, ...]

_STRESS = re.compile(r"(?<=\D)[012]$")
_TONE = re.compile(r"^[^\W\d]+[3-9]$")


@dataclass(frozen=True)
class Lexicon:
    """Words and their pronunciations, in the order of the file."""

    pronunciations: Mapping[str, tuple[Pronunciation, ...]]

    @classmethod
    def read(cls, path: Path, *, strip_stress: bool = False) -> Self:
        """Read a word and its phones from each line. Probabilities between them are ignored."""
        return cls._of_entries(path, read_entries(path), strip_stress)

    @classmethod
    def read_stored(cls, path: Path, *, strip_stress: bool = False) -> Self:
        """The same for a model's own copy. Release 0.1 took lines that are now called ambiguous."""
        try:
            return cls.read(path, strip_stress=strip_stress)
        except UserError:
            return cls._of_entries(path, read_plain_entries(path), strip_stress)

    @classmethod
    def _of_entries(cls, path: Path, entries: list[Entry], strip_stress: bool) -> Self:
        @cache
        def phone_of(name: str) -> str:
            if name.upper() == SILENCE:
                return SILENCE
            return _STRESS.sub("", name) if strip_stress else name

        if not entries:
            raise UserError(f"{path}: the lexicon is empty; each line takes a word and its phones")
        if strip_stress and any(_TONE.search(name) for _, _, fields in entries for name in fields):
            log.warning("%s: its phones' digits go beyond 2, so they are kept as tones", path)
            strip_stress = False
        pronunciations: dict[str, tuple[Pronunciation, ...]] = {}
        for number, word, fields in entries:
            phones = tuple(map(phone_of, fields))
            if not phones:
                raise UserError(
                    f"{path}, line {number}: {word} has no phones; "
                    "give them after the word, separated by spaces, or remove the line"
                )
            known = pronunciations.get(word, ())
            if phones not in known:
                pronunciations[word] = (*known, phones)
        return cls(pronunciations)

    def write(self, path: Path) -> None:
        """Write Kaldi's lexicon.txt."""
        lines = (
            f"{word} {' '.join(phones)}\n"
            for word, variants in self.pronunciations.items()
            for phones in variants
        )
        atomic.write_text(path, "".join(lines))

    def __contains__(self, word: str) -> bool:
        return word in self.pronunciations

    @cached_property
    def phones(self) -> tuple[str, ...]:
        """The phones that the pronunciations use, sorted."""
        variants = (phones for entry in self.pronunciations.values() for phones in entry)
        return tuple(sorted(set().union(*variants)))

    def for_words(self, words: Iterable[str]) -> "Lexicon":
        """Keep those of `words` that are found, exactly or else ignoring case, spelled as given."""
        found = {
            word: self.pronunciations.get(word) or self._caseless.get(word.casefold())
            for word in sorted(set(words))
        }
        return Lexicon({word: variants for word, variants in found.items() if variants})

    def with_unknown(self, word: str) -> "Lexicon":
        """Add the word that stands for all unknown ones, unless it is there."""
        return self if word in self else Lexicon({**self.pronunciations, word: ((GARBAGE,),)})

    def with_own_phones(self, words: Iterable[str]) -> "Lexicon":
        """Give these words their own phones, to separate homophones: the OW of OH becomes OW:OH."""
        wanted = {word.casefold() for word in words}
        apart = {
            word: tuple(tuple(phone + _own_mark(word) for phone in phones) for phones in variants)
            for word, variants in self.pronunciations.items()
            if word.casefold() in wanted
        }
        return Lexicon({**self.pronunciations, **apart})

    @cached_property
    def _caseless(self) -> dict[str, tuple[Pronunciation, ...]]:
        merged: dict[str, tuple[Pronunciation, ...]] = {}
        for word, variants in self.pronunciations.items():
            key = word.casefold()
            merged[key] = (
                tuple(dict.fromkeys(merged[key] + variants)) if key in merged else variants
            )
        return merged


def plain_phone(phone: str, word: str) -> str:
    """A phone as the lexicon's file has it, even if the word has phones of its own."""
    return phone.removesuffix(_own_mark(word))


def _own_mark(word: str) -> str:
    return f":{word.upper()}"
