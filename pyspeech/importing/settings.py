"""How a source is imported. Each setting is also an option of `pyspeech data import`."""

import re
from pathlib import Path
from typing import Self

from pydantic import field_validator, model_validator

from pyspeech.errors import UserError
from pyspeech.settings import InputPath, Settings
from pyspeech.storage import textfile
from pyspeech.tokens.normalisation import check_language


class ImportSettings(Settings):
    normalise: bool = True
    """Put transcripts in lower case without punctuation. `utt2raw` keeps them as they were."""
    language: str | None = None
    """Numbers become words of this language, such as `en`. Without one, they stay digits."""
    encoding: str | None = None
    """That of text files with no byte-order mark, if it is not UTF-8: `cp1252`, for example."""
    audio_dir: InputPath | None = None
    """The folder of the audio that a table or manifest names."""
    speaker_pattern: str | None = None
    """A regular expression whose first group finds the speaker in the audio's path."""
    tiers: tuple[str, ...] = ()
    """The tiers of TextGrids that hold transcripts. By default, all but those of phones."""
    audio_column: str | None = None
    """Like the other columns: a name, a number from 1, or `none`. By default, a usual name."""
    text_column: str | None = None
    """The transcript."""
    speaker_column: str | None = None
    """The speaker."""
    id_column: str | None = None
    """The utterance's id."""
    start_column: str | None = None
    """Where the utterance starts in its recording."""
    end_column: str | None = None
    """Where it ends."""
    duration_column: str | None = None
    """Its length, which is used only with a start and no end."""
    set_column: str | None = None
    """The set that it belongs to: train, dev or test."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "text".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding} is unknown; give one such as cp1252 or cp932") from None
        return encoding

    @field_validator("speaker_pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groups:
                raise ValueError("put the speaker's part in brackets, as in '^([a-z]+)_'")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _language_is_used(self) -> Self:
        self.refuse_unless(self.normalise, "normalisation", "language")
        check_language(self.language)
        return self

    def read(self, path: Path) -> str:
        """A text file of the source."""
        try:
            return textfile.read_text(path, self.encoding)
        except textfile.WrongEncoding as error:
            raise UserError(
                f"{error}. If no file of the source is UTF-8, you can instead name their encoding "
                "with --encoding (Windows in western Europe and America saves cp1252)"
            ) from None
