"""Kaldi's words.txt: the word of each label of a graph."""

from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.storage import textfile

WORDS_FILE = "words.txt"


def read_words(path: Path) -> dict[int, str]:
    words = {}
    for number, line in textfile.read_lines(path):
        match textfile.fields(line):
            case [word, label] if label.isdecimal():
                words[int(label)] = word
            case _:
                raise UserError(
                    f"{path}, line {number}: expected a word and its number, not {line!r}"
                )
    return words
