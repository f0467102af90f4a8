"""Signs that transcripts are not the words that were spoken."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from statistics import median

from pyspeech.errors import some
from pyspeech.lm.vocabulary import is_mark
from pyspeech.tokens.typed_text import READ_ALOUD

MAX_SECONDS = 40
"""Longer utterances make for batches that are too large."""

# A rate of speech this many times above or below the median is suspect.
_RATE_FACTOR = 3
# Over shorter times, the silence around a word decides the rate.
_SECONDS_TO_BE_SLOW = 5
# UTF-8 that was read as Latin-1 or cp1252, and the mark of a byte that could not be read.
_GARBLED = re.compile("[ÃÂÐÑ][\x80-\xbf€‚„…‘’“”–—™]|â€|\ufffd")
_LOOKALIKE_SCRIPTS = {"LATIN", "CYRILLIC", "GREEK"}


def count_words(text: Mapping[str, str]) -> Counter[str]:
    """Without marks such as <UNK>."""
    counts = Counter(word for transcript in text.values() for word in transcript.split())
    return Counter({word: count for word, count in counts.items() if not is_mark(word)})


def unspoken_characters(text: Mapping[str, str]) -> str | None:
    """Describe the words that hold digits or symbols, if any do."""
    counts = count_words(text)
    words = [word for word, _ in counts.most_common() if any(map(_is_unspoken, word))]
    total = sum(counts[word] for word in words)
    return f"{total} words hold digits or symbols: {some(words)}" if words else None


def spelling_faults(text: Mapping[str, str], raw: Mapping[str, str] | None) -> Iterator[str]:
    words = [word for word, _ in count_words(text).most_common()]
    if empty := [key for key, transcript in text.items() if not transcript]:
        yield f"{len(empty)} transcripts are empty: {some(empty)}"
    if garbled := [key for key, written in (raw or text).items() if _GARBLED.search(written)]:
        yield f"{len(garbled)} transcripts seem to be in the wrong encoding: {some(garbled)}"
    if unspoken := unspoken_characters(text):
        yield unspoken
    if marked := [word for word in words if _is_punctuation(word[0]) or _is_punctuation(word[-1])]:
        yield f"{len(marked)} different words begin or end with punctuation: {some(marked)}"
    spellings = Counter(word.lower() for word in words)
    if cased := [word for word in words if spellings[word.lower()] > 1 and word != word.lower()]:
        yield f"{len(cased)} different words also occur in another case: {some(cased)}"
    if mixed := [word for word in words if len(set(map(_script, word)) & _LOOKALIKE_SCRIPTS) > 1]:
        yield f"{len(mixed)} different words mix Latin, Cyrillic or Greek letters: {some(mixed)}"


def rate_faults(text: Mapping[str, str], seconds: Mapping[str, float]) -> Iterator[str]:
    """Transcripts that are far too long or too short for their audio."""
    rates = {key: len(text[key]) / length for key, length in seconds.items() if text[key]}
    usual = median(rates.values()) if rates else 0
    fast = [key for key, rate in rates.items() if rate > _RATE_FACTOR * usual]
    slow = [
        key
        for key, rate in rates.items()
        if rate < usual / _RATE_FACTOR and seconds[key] > _SECONDS_TO_BE_SLOW
    ]
    for keys, amount in ((fast, "more"), (slow, "less")):
        if keys:
            yield (
                f"{len(keys)} utterances have far {amount} text than the usual {usual:.0f} "
                f"characters a second: {some(keys)}"
            )


@cache
def _is_unspoken(character: str) -> bool:
    category = unicodedata.category(character)
    return category in ("Nd", "No") or category[0] == "S" or character in READ_ALOUD


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P" and character not in f"'{READ_ALOUD}"


@cache
def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]
