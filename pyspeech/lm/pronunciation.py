"""Pronunciations for new words, from a joint-sequence model (Bisani and Ney, 2008) of a lexicon."""

import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from pyspeech.errors import UserError
from pyspeech.lm.arpa import END
from pyspeech.lm.graphones import MAX_PHONES_PER_LETTER, Graphone, align
from pyspeech.lm.kneser_ney import estimate
from pyspeech.lm.model import NgramModel
from pyspeech.lm.text import Text
from pyspeech.lm.vocabulary import is_mark

MAX_ENTRIES = 150_000
"""A larger lexicon is sampled."""
MAX_LENGTH = 64
"""In letters, or in phones. A longer word is neither learned from nor pronounced."""
ORDER = 7
BEAM = 10

# Accents, hyphens and apostrophes, which a word can do without if the lexicon never has them.
_DISPENSABLE = re.compile("[\u0300-\u036f\u2010\u2011'-]")
_BATCH = 256


class PronunciationModel:
    """An n-gram model of graphones, whose words are their indices."""

    def __init__(self, graphones: Sequence[Graphone], model: NgramModel) -> None:
        self._model = model
        self._phones: dict[int, tuple[str, ...]] = {}
        self._choices: dict[str, list[int]] = {}
        for word in sorted(model.words):
            letter, self._phones[model.ids[word]] = graphones[int(word)]
            self._choices.setdefault(letter, []).append(model.ids[word])
        self._silent = np.array([not self._phones.get(i) for i in range(len(model.vocabulary))])

    @classmethod
    def train(cls, pronunciations: Mapping[str, Sequence[tuple[str, ...]]]) -> Self:
        """Learn from a lexicon's words, other than marks such as <UNK> and [noise]."""
        entries = [
            (letters, phones[::-1])
            for word, variants in pronunciations.items()
            if not is_mark(word) and 0 < len(letters := _letters(word)) <= MAX_LENGTH
            for phones in variants
            if 0 < len(phones) <= MAX_LENGTH
        ]
        if len(entries) > MAX_ENTRIES:
            entries = random.Random(0).sample(entries, MAX_ENTRIES)
        graphones, paths = align(entries) if entries else ([], [])
        if not paths:
            raise UserError(
                "cannot learn pronunciations from the lexicon: it has no ordinary word with at "
                f"most {MAX_PHONES_PER_LETTER} phones a letter; add the missing words to it"
            )
        return cls(graphones, estimate(Text.of(list(map(str, path)) for path in paths), ORDER))

    def pronounce(self, words: Iterable[str]) -> dict[str, tuple[str, ...] | None]:
        """Give each word's likeliest phones.

        None is for a mark such as [noise], and for a word that is too long, has only silent
        letters, or has a letter that the lexicon lacks.
        """
        found: dict[str, tuple[str, ...] | None] = dict.fromkeys(words)
        groups = defaultdict(list)
        for word in found:
            letters = [
                letter
                for letter in _letters(word)
                if letter in self._choices or not _DISPENSABLE.match(letter)
            ]
            known = all(letter in self._choices for letter in letters)
            if known and 0 < len(letters) <= MAX_LENGTH and not is_mark(word):
                groups[len(letters)].append((word, letters))
        for group in groups.values():
            for first in range(0, len(group), _BATCH):
                batch, spellings = zip(*group[first : first + _BATCH], strict=True)
                for word, path in zip(batch, self._search(spellings).tolist(), strict=True):
                    phones = [phone for graphone in path for phone in self._phones[graphone]]
                    found[word] = tuple(phones[::-1]) or None
        return found

    def _search(self, spellings: Sequence[Sequence[str]]) -> np.ndarray:
        """Give the (words, letters) graphones of words of one length, by a beam search."""
        count = len(spellings)
        owners, scores, states = np.arange(count), np.zeros(count), self._model.start(count)
        paths = np.zeros((count, 0), int)
        for letters in zip(*spellings, strict=True):
            choices = [np.array(self._choices[letter]) for letter in letters]
            graphones = np.concatenate([choices[owner] for owner in owners])
            sources = np.arange(len(owners)).repeat([len(choices[owner]) for owner in owners])
            gains, states = self._model.advance(states[sources], graphones)
            scores, owners = scores[sources] + gains, owners[sources]
            kept = _best(owners, scores, BEAM)
            owners, scores, states = owners[kept], scores[kept], states[kept]
            paths = np.column_stack([paths[sources[kept]], graphones[kept]])
        scores += self._model.advance(states, np.full(len(owners), self._model.ids[END]))[0]
        scores[self._silent[paths].all(axis=1)] = -np.inf
        best: np.ndarray = paths[_best(owners, scores, 1)]
        return best


def _letters(word: str) -> str:
    """Spell a word backwards, in lower case, with accents and the parts of Hangul set apart."""
    return unicodedata.normalize("NFD", word.lower().replace("’", "'"))[::-1]


def _best(owners: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """Give the places of each owner's best scores. `owners` is sorted."""
    ranking = np.lexsort((-scores, owners))
    best: np.ndarray = ranking[np.arange(len(owners)) - np.searchsorted(owners, owners) < count]
    return best
