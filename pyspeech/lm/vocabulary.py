"""The words of a model, spelled as its text spells them, and the word for all others."""

import logging
import re
from collections.abc import Callable, Collection, Iterable

from pyspeech.errors import some
from pyspeech.lm.arpa import END, START
from pyspeech.lm.casing import written_like
from pyspeech.lm.text import Text

log = logging.getLogger(__name__)

UNKNOWN = "<UNK>"

_SYMBOL = re.compile(rf"<eps>|#\d+|{START}|{END}", re.IGNORECASE)
# Such as <UNK>, [noise], {LAUGH}, ++COUGH++ and !SIL.
_MARK = re.compile(r"<.+>|\[.+\]|\{.+\}|\+\+.+\+\+|!sil", re.IGNORECASE)
_SUSPICIOUS_SHARE = 0.2


def is_unknown(word: str) -> bool:
    return word.upper() == UNKNOWN


def is_symbol(word: str) -> bool:
    """Tell what Kaldi's words.txt lists beside words."""
    return bool(_SYMBOL.fullmatch(word))


def is_mark(word: str) -> bool:
    """Tell whether a word stands for silence, a noise or the like, and so spells no sound."""
    return bool(_MARK.fullmatch(word))


def casing_of(words: Iterable[str], lower_others: bool = False) -> Callable[[str], str]:
    """As `casing.written_like`, but marks stay as they are, and say nothing about the case."""
    change = written_like((word for word in words if not is_mark(word)), lower_others)
    return lambda word: word if is_mark(word) else change(word)


def as_spelled_in(words: Collection[str], listed: Iterable[str]) -> list[str]:
    """Spell a lexicon's words as a text with these `words` does, or else in its case.

    As in a graph, the word of a text matches that of a lexicon in any case.
    """
    spellings: dict[str, list[str]] = {}
    for word in words:
        spellings.setdefault(word.casefold(), []).append(word)
    cased = casing_of(words)
    found = (
        spellings.get(word.casefold(), [cased(word)]) for word in listed if not is_symbol(word)
    )
    return list(dict.fromkeys(word for each in found for word in each))


def restricted(text: Text, vocabulary: Collection[str]) -> Text:
    """Put the unknown word for all others, and give the vocabulary's other words ids too.

    The unknown word is spelled as in the vocabulary, if that has it.
    """
    known = set(vocabulary)
    unknown = min(filter(is_unknown, known), default=UNKNOWN)
    counts = text.counts()
    lost = [word for word, _ in counts.most_common() if word not in known]
    if (lost_count := sum(counts[word] for word in lost)) > _SUSPICIOUS_SHARE * counts.total():
        log.warning(
            "%.0f%% of the text's words are not in the vocabulary, and became %s: %s. "
            "Check that the text is in the same language, and has no punctuation",
            100 * lost_count / counts.total(),
            unknown,
            some(lost),
        )
    text = text.respelled(word if word in known else unknown for word in text.words[2:])
    return Text([*text.words, *sorted(known.difference(text.words))], text.ids)
