"""Transcripts as Whisper's own tokens."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pyspeech.lm import casing
from pyspeech.scoring.wer import scored_words


def is_in_capitals(transcripts: Iterable[Sequence[str]]) -> bool:
    return casing.usual_case(word for words in transcripts for word in words) == "upper"


def tokenise(
    tokenizer: Any, transcripts: Mapping[str, Sequence[str]], language: str, lower: bool
) -> dict[str, list[int]]:
    """With `lower`, in lower case: Whisper has seen few capitals, and spells them out in pieces."""
    found = {}
    for utterance, words in transcripts.items():
        text = "".join(f" {word}" for word in scored_words(words))
        if lower:
            text = casing.lower(text, language in casing.DOTLESS_I_LANGUAGES)
        found[utterance] = _text_tokens(tokenizer, text)
    return found


def _text_tokens(tokenizer: Any, text: str) -> list[int]:
    """Text that looks like one of Whisper's markers, such as `<|0.00|>`, stays text."""
    pieces = text.replace("<|", "<\0|").split("\0")
    return [n for piece in pieces for n in tokenizer.encode(piece, add_special_tokens=False)]
