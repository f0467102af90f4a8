"""From text as people type it to the words that a model knows."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby, product
from typing import NamedTuple

from pyspeech.storage import textfile

READ_ALOUD = "%&#@"
_APOSTROPHES = "'‘’‚‛ʼ′`´＇"
_ZERO_WIDTH_SPACE = "\u200b"
PLAIN_PUNCTUATION = str.maketrans(
    dict.fromkeys(_APOSTROPHES, "'")
    | dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("‐‑‒–", "-")
    | {"—": "--", "―": "--", "。": ".", "、": ","}
)
# A part of a compound, in the classes of `_class_of`: a run of letters with its attached
# punctuation.
_PART = re.compile(r"[opa]*(w(?:a*w)*)?[pa]*")
# What is between digits belongs to the number, and what is between dots to the ellipsis.
_NUMBER_MARK, _ELLIPSIS = re.compile(r"(?<=\d)[.,:/](?=\d)"), re.compile(r"\.{2,}")
# Limits of a lexicon look-up: the parts of a word, and the kinds of punctuation at either end.
_MAX_PARTS, _MAX_MARKS = 8, 2


class Word(NamedTuple):
    typed: str
    known: str | None
    """The model's spelling, if it has the word."""


def find_words(text: str, knows: Callable[[str], bool]) -> list[Word]:
    """Split text into words, taking the longest match in the model's vocabulary.

    Punctuation that stands alone is left out, unless the model knows it as a word.
    """
    split = cache(lambda token: list(_split(token, knows)))
    return [word for token in textfile.words(text) for word in split(token)]


def bare(word: str) -> str:
    """A word in plain characters, without the punctuation around it."""
    start, end = _letters(word)
    return _plain(word[start:end])


def _split(token: str, knows: Callable[[str], bool]) -> Iterator[Word]:
    if (whole := _look_up(token, knows)).known:
        yield whole
        return
    classes = list(map(_class_of, token))
    for pattern, name in ((_NUMBER_MARK, "w"), (_ELLIPSIS, "b")):
        for match in pattern.finditer(token):
            classes[match.start() : match.end()] = name * len(match[0])
    parts = [match for match in _PART.finditer("".join(classes)) if match[1]]
    starts = [0, *(part.start() for part in parts[1:])]
    ends = [*(part.end() for part in parts[:-1]), len(token)]
    first = 0
    while first < len(parts):
        for last in reversed(range(first, min(first + _MAX_PARTS, len(parts)))):
            if (word := _look_up(token[starts[first] : ends[last]], knows)).known:
                break
        if word.known or bare(word.typed):
            yield word
        first = last + 1


def _look_up(typed: str, knows: Callable[[str], bool]) -> Word:
    for trimmed in _trimmings(typed):
        plain = _plain(trimmed)
        for spelling in dict.fromkeys([trimmed, plain, plain.replace("'", "’")]):
            cases = spelling, spelling.lower(), spelling.upper(), spelling.capitalize()
            if known := next(filter(knows, filter(None, dict.fromkeys(cases))), None):
                # Some scripts spell with invisible joiners. Elsewhere they are of no use.
                return Word(typed if known != _visible(known) else _visible(typed), known)
    return Word(_visible(typed), None)


def _trimmings(word: str) -> list[str]:
    """The word with less and less of the punctuation around it: `(U.S.)` ... `U.S.`, `U.S`."""
    start, end = _letters(word)

    def lengths(marks: str) -> list[int]:
        found = [0]
        for _, run in groupby(marks):
            found.append(found[-1] + len(list(run)))
        return found[: _MAX_MARKS + 1]

    margins = product(lengths(word[:start][::-1]), lengths(word[end:])) if start < end else ()
    trimmed = (word[start - before : end + after] for before, after in margins)
    return list(dict.fromkeys([word, *sorted(trimmed, key=len, reverse=True)]))


def _letters(word: str) -> tuple[int, int]:
    """Where a word begins and ends within its punctuation."""
    places = [n for n, each in enumerate(word) if _class_of(each) == "w" and _visible(each)]
    return (places[0], places[-1] + 1) if places else (0, 0)


def _visible(text: str) -> str:
    """Without soft hyphens, zero-width characters and marks of direction."""
    return textfile.composed("".join(each for each in text if unicodedata.category(each) != "Cf"))


def _plain(text: str) -> str:
    """Replace typographic punctuation, ligatures and full-width forms with plain characters."""
    return unicodedata.normalize("NFKC", _visible(text).translate(PLAIN_PUNCTUATION))


@cache
def _class_of(character: str) -> str:
    """`w` is of a word, `a` an apostrophe, `b` breaks words, `o` opens, `p` other punctuation."""
    category = unicodedata.category(character)
    if character in _APOSTROPHES:
        return "a"
    if category == "Pd" or character in f"/／\\…{_ZERO_WIDTH_SPACE}":
        return "b"
    if not category.startswith("P") or _plain(character) in READ_ALOUD:
        return "w"
    return "o" if category in ("Ps", "Pi") or character in "¿¡" else "p"
