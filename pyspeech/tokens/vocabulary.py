"""A recogniser's token inventory, and the conversion between words and token ids."""

import logging
import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from pyspeech.errors import UserError
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.storage import atomic, records
from pyspeech.tokens.settings import TokenSettings
from pyspeech.tokens.subwords import WORD_START, Subwords

log = logging.getLogger(__name__)

BLANK = "<blank>"
UNKNOWN = "<UNK>"
SPACE = "<space>"
FILE_NAME = "vocabulary.json"
TOKENS_FILE = "tokens.txt"

UNKNOWN_ID = 1
_NOISE = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")
_FORMAT = records.Format("vocabulary", 1)


@dataclass(frozen=True)
class Vocabulary:
    """Token 0 is the blank, which also starts and ends a sentence. Token 1 is the unknown one."""

    kind: str
    spaces: bool
    tokens: tuple[str, ...]
    lexicon: Lexicon | None = None
    subwords: Subwords | None = None

    @classmethod
    def learn(
        cls, settings: TokenSettings, sentences: Iterable[Sequence[str]], lexicon: Lexicon | None
    ) -> Self:
        """Find the tokens of the training transcripts. Only phones make use of the lexicon."""
        counts = Counter(word for sentence in sentences for word in sentence)
        unknown = next((word for word in sorted(counts) if word.upper() == UNKNOWN), UNKNOWN)
        words = {word: count for word, count in sorted(counts.items()) if not _is_reserved(word)}
        noises = list(filter(_NOISE.fullmatch, words))
        spoken = {word: count for word, count in words.items() if not _NOISE.fullmatch(word)}
        if not spoken:
            raise UserError("the training transcripts hold no words to learn tokens from")
        lexicon = lexicon if settings.kind == "phones" else None
        subwords = None
        match settings.kind:
            case "characters":
                space = [SPACE] if settings.spaces else []
                tokens = [*space, *noises, *sorted(set("".join(spoken)))]
            case "subwords":
                subwords = _learn_subwords(settings, spoken, others=2 + len(noises))
                tokens = [*noises, *subwords.pieces]
            case "phones":
                tokens = list(lexicon.phones if lexicon else words)
            case "words":
                tokens = [word for word, count in words.items() if count >= settings.min_count]
                if not tokens:
                    raise UserError(
                        f"no word of the training transcripts occurs {settings.min_count} times; "
                        f"set tokens.min_count to {max(words.values())} or less"
                    )
        return cls(settings.kind, settings.spaces, (BLANK, unknown, *tokens), lexicon, subwords)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / FILE_NAME
        record = _FORMAT.read(path)
        try:
            lexicon = subwords = None
            if "lexicon" in record:
                entries = record["lexicon"].items()
                lexicon = Lexicon({w: tuple(tuple(p.split()) for p in ps) for w, ps in entries})
            if "subwords" in record:
                subwords = Subwords(b64decode(record["subwords"]))
            return cls(record["kind"], record["spaces"], tuple(record["tokens"]), lexicon, subwords)
        except (KeyError, TypeError, AttributeError, ValueError, RuntimeError):
            raise UserError(f"{path}: a damaged {_FORMAT.name}") from None

    def write(self, folder: Path) -> None:
        """Write all that `read` needs in one file, and tokens.txt for people."""
        record = {"kind": self.kind, "spaces": self.spaces, "tokens": self.tokens}
        if self.lexicon:
            entries = self.lexicon.pronunciations.items()
            record["lexicon"] = {word: list(map(" ".join, variants)) for word, variants in entries}
        if self.subwords:
            record["subwords"] = b64encode(self.subwords.model).decode()
        _FORMAT.write(folder / FILE_NAME, record)
        lines = (f"{token} {number}\n" for number, token in enumerate(self.tokens))
        atomic.write_text(folder / TOKENS_FILE, "".join(lines))

    @property
    def size(self) -> int:
        return len(self.tokens)

    @property
    def separator(self) -> int | None:
        """The token that stands between words, if there is one."""
        return self._ids.get(SPACE)

    def encode(self, words: Iterable[str]) -> list[int] | None:
        """Convert a sentence to token ids, or return None if the lexicon lacks one of its words."""
        spellings = [self._spell(word) for word in words]
        return self.join(each[0] for each in spellings) if all(spellings) else None

    def join(self, spellings: Iterable[Sequence[int]]) -> list[int]:
        """Join the token ids of words into those of a sentence."""
        ids: list[int] = []
        for spelling in spellings:
            if ids and self.separator:
                ids.append(self.separator)
            ids += spelling
        return ids

    def symbols(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[number] for number in ids]

    def decode(self, ids: Iterable[int]) -> list[str]:
        """Join tokens into words, passing over blanks. Phones stay phones."""
        tokens = self.symbols(number for number in ids if number)
        if self.kind in ("words", "phones"):
            return tokens
        return "".join(map(self.as_text, tokens)).split()

    def with_words(self, more: Lexicon) -> Self:
        """Add to the lexicon of phone tokens."""
        if not more.pronunciations:
            return self
        return replace(self, lexicon=(self.lexicon or Lexicon({})).updated(more))

    def spellings(self, words: Iterable[str]) -> dict[str, list[tuple[int, ...]]]:
        """Give each word's token sequences. A word that needs the unknown token is left out."""
        return {
            word: known
            for word in sorted(words)
            if (known := [ids for ids in self._spell(word) if UNKNOWN_ID not in ids])
        }

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    def _spell(self, word: str) -> list[tuple[int, ...]]:
        variants: Iterable[Iterable[str]]
        if self.lexicon:
            variants = self.lexicon.for_words([word]).pronunciations.get(word, ())
        elif _is_reserved(word):
            return [(UNKNOWN_ID,)]
        elif self.kind in ("words", "phones") or _NOISE.fullmatch(word):
            variants = [[word]]
        else:
            variants = [self.subwords.split(word) if self.subwords else word]
        return [tuple(self._ids.get(token, UNKNOWN_ID) for token in each) for each in variants]

    def as_text(self, token: str) -> str:
        """A token with a space wherever it begins or ends a word."""
        if self.kind in ("words", "phones"):
            return f" {token} "
        if token == SPACE:
            return " "
        if _NOISE.fullmatch(token):
            return f" {token} "
        return token.replace(WORD_START, " ") if self.spaces else f" {' '.join(token)} "


def _is_reserved(word: str) -> bool:
    return word in (BLANK, SPACE) or word.upper() == UNKNOWN


def _learn_subwords(settings: TokenSettings, counts: Mapping[str, int], others: int) -> Subwords:
    """Learn enough subwords to fill the vocabulary, given the number of other tokens."""
    size = settings.vocabulary_size
    least = others + len(set("".join(counts) + (WORD_START if settings.spaces else "")))
    if size < least:
        raise UserError(
            f"tokens.vocabulary_size is {size}, but each character of the training transcripts "
            f"needs a token; set it to {least} or more"
        )
    subwords = Subwords.learn(counts, size - others, mark_starts=settings.spaces)
    if (found := others + len(subwords.pieces)) < size:
        log.warning(
            f"tokens.vocabulary_size is {size}, but the training transcripts give only {found}"
        )
    return subwords
