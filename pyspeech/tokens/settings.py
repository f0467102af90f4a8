"""The settings that choose a recogniser's tokens."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pyspeech.settings import InputPath, Settings


class TokenSettings(Settings):
    kind: Literal["characters", "words", "subwords", "phones"] = "characters"
    """The type of token."""
    min_count: int = Field(1, ge=1)
    """For words: those seen fewer times become the unknown word."""
    vocabulary_size: int = Field(500, ge=3)
    """For subwords: the number of tokens, with the blank and the unknown token."""
    spaces: bool = True
    """False for scripts without spaces: each character is a word, with no separator token."""
    lexicon: InputPath | None = None
    """For phones. Without a lexicon, the transcripts are phones already."""
    strip_stress: bool = False
    """Read CMUdict's AH0, AH1 and AH2 as one phone."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if not self.spaces and self.kind in ("words", "phones"):
            raise ValueError(f"spaces: false goes with characters or subwords, not {self.kind}")
        self.refuse_unless(self.kind == "words", "the kind words", "min_count")
        self.refuse_unless(self.kind == "subwords", "the kind subwords", "vocabulary_size")
        self.refuse_unless(self.kind == "phones", "the kind phones", "lexicon", "strip_stress")
        return self
