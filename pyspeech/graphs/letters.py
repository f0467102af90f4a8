"""Letters in place of phones, for a hybrid that has no lexicon."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from pyspeech.graphs.lexicon import Lexicon, Pronunciation
from pyspeech.lm.vocabulary import is_mark

_HANGUL_SYLLABLE = re.compile("[\uac00-\ud7a3]")
# Unicode counts this apostrophe as a letter.
_LETTER_APOSTROPHE = "\u02bc"


def spell(words: Iterable[str], known: Collection[str] | None = None) -> Lexicon:
    """Pronounce words as their letters, in lower case and without punctuation.

    A letter that is not `known` loses its accents. A word is left out if that does not help, if
    it has no letters, or if it is a mark such as [noise].
    """
    found = {word: _spell(word, known) for word in sorted(set(words)) if not is_mark(word)}
    return Lexicon({word: (letters,) for word, letters in found.items() if letters})


def _spell(word: str, known: Collection[str] | None) -> Pronunciation:
    letters = tuple(_letters(word))
    if known is None:
        return letters
    plain = (each if each in known else unicodedata.normalize("NFD", each)[0] for each in letters)
    letters = tuple(plain)
    return letters if all(each in known for each in letters) else ()


def _letters(word: str) -> Iterator[str]:
    # The lower case of the Turkish İ is an i with a second dot.
    lower = unicodedata.normalize("NFKC", word).lower().replace("i\u0307", "i")
    for character in _HANGUL_SYLLABLE.sub(lambda m: unicodedata.normalize("NFD", m[0]), lower):
        kind = unicodedata.category(character)[0]
        if kind == "N":  # In a lexicon's file, a numeral could be taken for a probability.
            yield unicodedata.name(character).replace(" ", "_")
        elif kind in "LM" and character != _LETTER_APOSTROPHE:
            yield character
