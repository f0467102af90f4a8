"""Pronunciation lexicons in the formats of Kaldi, Sphinx and CMUdict."""

import logging
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from pyspeech.errors import UserError
from pyspeech.graphs.lexicon_entries import Entry, read_entries, read_plain_entries
from pyspeech.lm.vocabulary import is_mark, is_symbol
from pyspeech.storage import atomic

log = logging.getLogger(__name__)

SILENCE = "SIL"
GARBAGE = "SPN"

Pronunciation = tuple[str, ...]

_LEAST_PROBABILITY = 1e-6
_STRESS = re.compile(r"(?<=\D)[012]$")
_TONE = re.compile(r"^[^\W\d]+[3-9]$")


@dataclass(frozen=True)
class Lexicon:
    """Words and their pronunciations, in the order of the file."""

    pronunciations: Mapping[str, tuple[Pronunciation, ...]]
    probabilities: Mapping[tuple[str, Pronunciation], float] = field(
        default_factory=dict, compare=False
    )
    """By the word without its case. Any other pronunciation's is 1."""
    noises: frozenset[str] = frozenset()
    """Phones that are no speech, beside SILENCE and GARBAGE."""

    @classmethod
    def read(cls, path: Path, *, strip_stress: bool = False, silence: Collection[str] = ()) -> Self:
        """Read a word, perhaps a probability, and phones from each line.

        `silence` holds other names of SILENCE.
        """
        return cls.of_entries(path, read_entries(path), strip_stress, silence)

    @classmethod
    def read_stored(cls, path: Path, *, strip_stress: bool = False) -> Self:
        """The same for a model's own copy. Release 0.1 took lines that are now called ambiguous."""
        try:
            return cls.read(path, strip_stress=strip_stress)
        except UserError:
            return cls.of_entries(path, read_plain_entries(path), strip_stress)

    @classmethod
    def of_entries(
        cls, path: Path, entries: list[Entry], strip_stress: bool, silence: Collection[str] = ()
    ) -> Self:
        @cache
        def phone_of(name: str) -> str:
            if name.upper() == SILENCE or name in silence:
                return SILENCE
            return _STRESS.sub("", name) if strip_stress else name

        if not entries:
            raise UserError(f"{path}: the lexicon is empty; each line takes a word and its phones")
        if strip_stress and any(_TONE.search(name) for entry in entries for name in entry[2]):
            log.warning("%s: its phones' digits go beyond 2, so they are kept as tones", path)
            strip_stress = False
        pronunciations: dict[str, tuple[Pronunciation, ...]] = {}
        weights: dict[tuple[str, Pronunciation], float] = {}
        weighted = any(entry[3] != 1 for entry in entries)
        for number, word, fields, weight in entries:
            phones = tuple(map(phone_of, fields))
            if not phones:
                raise UserError(
                    f"{path}, line {number}: {word} has no phones; "
                    "give them after the word, separated by spaces, or remove the line"
                )
            known = pronunciations.get(word, ())
            if phones not in known:
                pronunciations[word] = (*known, phones)
            if weighted:
                key = word.casefold(), phones
                weights[key] = max(weight, weights.get(key, weight))
        if not all(0 <= weight <= 1 for weight in weights.values()):
            log.warning("%s: its weights are not all between 0 and 1, so they are ignored", path)
            weights = {}
        return cls(pronunciations, weights)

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

    def spoken_words(self) -> list[str]:
        """The words that are neither marks, such as <UNK>, nor silence or noise."""
        silent = {SILENCE, GARBAGE, *self.noises}
        return [
            word
            for word, variants in self.pronunciations.items()
            if not (is_mark(word) or is_symbol(word) or all(map(silent.issuperset, variants)))
        ]

    def cost(self, word: str, phones: Pronunciation) -> float:
        """The negative logarithm of a pronunciation's probability."""
        if not self.probabilities:
            return 0.0
        key = word.casefold(), tuple(plain_phone(phone, word) for phone in phones)
        return -math.log(max(self.probabilities.get(key, 1), _LEAST_PROBABILITY))

    def updated(self, more: "Lexicon") -> "Lexicon":
        """Add words. Their pronunciations replace any that they have here."""
        new = more.pronunciations
        # A word that only differs in case is replaced too, unless `more` tells the two apart.
        caseless = {word.casefold(): variants for word, variants in new.items()}
        own = {
            word: caseless.get(word.casefold(), variants)
            for word, variants in self.pronunciations.items()
        }
        kept = {key: each for key, each in self.probabilities.items() if key[0] not in caseless}
        return Lexicon({**own, **new}, {**kept, **more.probabilities}, self.noises | more.noises)

    def for_words(self, words: Iterable[str]) -> "Lexicon":
        """Keep those of `words` that are found, exactly or else ignoring case, spelled as given."""
        found = {
            word: self.pronunciations.get(word) or self._caseless.get(word.casefold())
            for word in sorted(set(words))
        }
        return replace(self, pronunciations={word: each for word, each in found.items() if each})

    def with_unknown(self, word: str) -> "Lexicon":
        """Add the word that stands for all unknown ones, unless it is there."""
        if word in self:
            return self
        return replace(self, pronunciations={**self.pronunciations, word: ((GARBAGE,),)})

    def with_own_phones(self, words: Iterable[str]) -> "Lexicon":
        """Give these words their own phones, to separate homophones: the OW of OH becomes OW:OH."""
        wanted = {word.casefold() for word in words}
        apart = {
            word: tuple(tuple(phone + _own_mark(word) for phone in phones) for phones in variants)
            for word, variants in self.pronunciations.items()
            if word.casefold() in wanted
        }
        return replace(self, pronunciations={**self.pronunciations, **apart})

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
