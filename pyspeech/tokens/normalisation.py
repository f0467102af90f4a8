"""Text as it is written, turned into the words that are spoken."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import Self

from pyspeech.kaldi.tables import read_table
from pyspeech.lm import casing
from pyspeech.storage import textfile
from pyspeech.tokens.typed_text import PLAIN_PUNCTUATION, READ_ALOUD

RAW_TEXT, LANGUAGE = "utt2raw", "utt2lang"
"""The tables that keep transcripts as they were written, and the language of their numbers."""

# Marks for noise and unknown words, as corpora and lexicons write them: <UNK>, [laughter].
# The marks of a sentence's start and end are dropped.
_NAME = r"[^\W\d][\w-]*"
_MARKER = re.compile(
    rf"(?<!\S)(?:</?s>|(<{_NAME}>|\[{_NAME}\]|\{{{_NAME}\}}|\+\+{_NAME}\+\+|!SIL))[.,;:!?]*(?!\S)"
)
# What copying from a web page or a terminal leaves in a text.
_STYLE = re.compile(r"</?(?:b|i|u|em|strong|span|font)(?: [^<>]*)?>|\x1b\[[\d;]*m")
_BREAK, _ENTITY = re.compile(r"</?(?:br|p|div)(?: [^<>]*)?/?>"), re.compile(r"&#?\w{2,8};")
_JOINERS = "\u200c\u200d"
# Inside a word, these are part of its spelling: don't, col·lecció, צה״ל, می‌روم.
_INSIDE_ONLY = f"'·״{_JOINERS}"
_NUMBER_MARKS = ".,:/"
_STRAY_MARK = re.compile(
    rf"(?<![^ ])[{_INSIDE_ONLY}]+|[{_INSIDE_ONLY}]+(?![^ ])|(?<=[a-z])[{_JOINERS}]+"
)
_NOT_IN_A_NUMBER = re.compile(rf"(?<!\d)[{_NUMBER_MARKS}]|[{_NUMBER_MARKS}](?!\d)")
# Armenian puts its stress and question marks inside a word. Arabic stretches words with tatweel.
_SILENT = "՛՜՞ـ\ufe0e\ufe0f"
_SPOKEN_SYMBOLS = f"{READ_ALOUD}+=×÷°℃℉§№‰٪"
_PRESENTATION_FORMS = (
    "<wide>",
    "<narrow>",
    "<font>",
    "<isolated>",
    "<initial>",
    "<medial>",
    "<final>",
)


def normalise(text: str, language: str | None = None) -> str:
    """Lower-case words with one space between them, and no punctuation.

    Given a language, such as `en` or `pt-BR`, numbers become words. Without one they stay digits.
    Apostrophes inside words stay, and so do markers such as `<UNK>` and `[noise]`. Symbols that
    are read aloud, such as `&` and `€`, become words of their own.
    """
    text = _BREAK.sub(" ", _STYLE.sub("", text))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    parts = _MARKER.split(textfile.composed(text))
    parts[::2] = [_normalised(part, language) for part in parts[::2]]
    return " ".join(" ".join(filter(None, parts)).split())


def check_language(language: str | None) -> None:
    """Refuse, before any work, a language whose numbers cannot be spelled."""
    normalise("1", language)


@dataclass(frozen=True)
class Normaliser:
    """`normalise` in one language."""

    language: str | None = None

    def __post_init__(self) -> None:
        check_language(self.language)

    @classmethod
    def of_data(cls, folder: Path) -> Self | None:
        """The normaliser that a data directory's transcripts went through, if any."""
        if not (folder / RAW_TEXT).is_file():
            return None
        languages = read_table(folder / LANGUAGE) if (folder / LANGUAGE).is_file() else {}
        return cls(mode(languages.values()) if languages else None)

    def words(self, words: Iterable[str]) -> list[str]:
        return normalise(" ".join(words), self.language).split()


def _normalised(text: str, language: str | None) -> str:
    text, dotless_i = text.translate(_PLAIN_FORMS), False
    if language:
        from pyspeech.tokens import numbers

        text = numbers.speller(language).spell(text).translate(_PLAIN_FORMS)
        dotless_i = numbers.parse_language(language).language in casing.DOTLESS_I_LANGUAGES
    text = casing.lower(text, dotless_i).translate(_WORD_CHARACTERS)
    return textfile.composed(_STRAY_MARK.sub("", _NOT_IN_A_NUMBER.sub(" ", text)))


def _plain_form(character: str) -> str:
    """Undo typography. NFKC alone would also split Thai vowels, and read 5² as 52."""
    if character == "\u200b":
        return " "
    if character in _SILENT or (
        unicodedata.category(character) == "Cf" and character not in _JOINERS
    ):
        return ""
    if unicodedata.decomposition(character).startswith(_PRESENTATION_FORMS) or (
        "LIGATURE" in unicodedata.name(character, "") and character != "և"
    ):
        character = unicodedata.normalize("NFKC", character)
    # A Chinese comma never groups digits.
    return " " if character == "、" else character.translate(PLAIN_PUNCTUATION)


def _word_character(character: str) -> str:
    category = unicodedata.category(character)
    if character == "׳" or character in _INSIDE_ONLY + _NUMBER_MARKS:
        return character
    is_unit = unicodedata.decomposition(character).startswith("<square>")  # Such as ㎡.
    if character in _SPOKEN_SYMBOLS or is_unit or category in ("Sc", "No"):
        return f" {character} "
    return character if category[0] in "LMN" or category in ("Co", "Cn") else " "


class _Translation(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        self[code] = self._translate(chr(code))
        return self[code]


_PLAIN_FORMS, _WORD_CHARACTERS = _Translation(_plain_form), _Translation(_word_character)
