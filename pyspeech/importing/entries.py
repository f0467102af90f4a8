"""What every reader gives: utterances as their source states them, and what it left out."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

from pyspeech.errors import some

# Where files differ only in these, the earlier one is taken.
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".sph", ".aiff", ".aif", ".au", ".caf", ".w64"),
    *(".mp3", ".ogg", ".oga", ".opus", ".m4a", ".m4b", ".aac", ".wma", ".amr", ".gsm", ".3gp"),
    *(".mp4", ".m4v", ".mkv", ".mka", ".webm", ".mov", ".avi", ".mpg", ".wmv"),
)
SETS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


@dataclass(slots=True)
class Entry:
    origin: str
    """Its file and line, for messages."""
    audio: str
    """An absolute path, or a command without its `|`."""
    text: str | None = None
    speaker: str | None = None
    name: str | None = None
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    set_name: str | None = None
    is_command: bool = False

    @property
    def location(self) -> str:
        """As wav.scp has it."""
        return f"{self.audio} |" if self.is_command else self.audio


@dataclass
class LeftOut:
    """For each reason, the places that were left out because of it."""

    places: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, reason: str, origin: object, detail: str = "") -> None:
        self.places[reason].append(f"{origin} ({detail})" if detail else str(origin))

    def summary(self) -> list[str]:
        """A line for each reason, with a few examples."""
        return [
            f"left out {len(places)} with {reason}: {some(places, 3)}"
            for reason, places in self.places.items()
        ]

    def listing(self) -> str:
        """A line for each place."""
        return "".join(f"{at}: {why}\n" for why, places in self.places.items() for at in places)


def is_audio(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


def stem_of(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def set_named_in(name: str) -> str | None:
    """The set of a name such as `train`, `dev-clean` or `manifest_test.json`."""
    found = {SETS[word] for word in re.findall(r"[^\W\d_]+", name.lower()) if word in SETS}
    return found.pop() if len(found) == 1 else None
