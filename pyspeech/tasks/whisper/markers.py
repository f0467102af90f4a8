"""The special tokens of a Whisper model, read from its files without loading it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pyspeech.errors import UserError
from pyspeech.pretrained.descriptions import read_description
from pyspeech.tasks.whisper.settings import WINDOW_STATES


@dataclass(frozen=True)
class Markers:
    start: int
    end: int
    """The tokens of text come before this one, and all other special tokens after it."""
    no_timestamps: int
    languages: Mapping[str, int]
    """It is empty for a model that knows only English."""
    transcribe: int | None
    own_language: str | None
    """The language that the model was saved for, if any."""
    suppressed: Sequence[int]
    suppressed_first: Sequence[int]
    most_tokens: int
    """The length of the longest transcript that fits in the decoder."""

    @classmethod
    def read(cls, folder: Path, name: str) -> Self:
        """`name` is the model's, for messages."""
        network = read_description(folder / "config.json", name)
        if (kind := network.get("model_type")) != "whisper":
            raise UserError(f"{name} is a model of the type {kind}; give a Whisper model")
        if network.get("max_source_positions", WINDOW_STATES) != WINDOW_STATES:
            raise UserError(f"{name} does not take 30 s at a time, as Whisper does")
        search = read_description(folder / "generation_config.json", name)
        try:
            languages = {key.strip("<|>"): n for key, n in search.get("lang_to_id", {}).items()}
            own = _language_code(search.get("language"))
            return cls(
                start=search["decoder_start_token_id"],
                end=network["eos_token_id"],
                no_timestamps=search["no_timestamps_token_id"],
                languages=languages,
                transcribe=search["task_to_id"]["transcribe"] if languages else None,
                own_language=(own if own in languages else None) if languages else "en",
                suppressed=search.get("suppress_tokens") or (),
                suppressed_first=search.get("begin_suppress_tokens") or (),
                most_tokens=network["max_target_positions"] - (4 if languages else 2),
            )
        except KeyError as error:
            raise UserError(
                f"{name} does not give its {error.args[0]}; copy in the generation_config.json of "
                "the Whisper model that it was made from"
            ) from None

    def check_language(self, language: str, name: str) -> None:
        if language not in (known := sorted(self.languages) or ["en"]):
            raise UserError(f"{name} has no language {language}; give one of: {' '.join(known)}")

    def prompt(self, language: str) -> list[int]:
        """The tokens that come before a transcript."""
        if self.transcribe is None:
            return [self.start, self.no_timestamps]
        return [self.start, self.languages[language], self.transcribe, self.no_timestamps]


def _language_code(language: str | None) -> str | None:
    """Transformers takes `<|hi|>`, `hi` and `Hindi` alike."""
    if not isinstance(language, str):
        return None
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    name = language.strip("<|>").lower()
    return str(TO_LANGUAGE_CODE.get(name, name))
