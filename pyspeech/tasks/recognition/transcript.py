"""What was said in an utterance, and when."""

from dataclasses import dataclass
from typing import Literal

from pyspeech.kaldi.ctm import TimedWord

Timing = Literal["hmm", "ctc", "spread"]
"""Where times come from: an HMM's path, CTC's peaks, or words spread over the loud parts."""


@dataclass(frozen=True)
class Utterance:
    """A file, or an utterance of a data directory. Times are seconds into the recording."""

    key: str
    recording: str
    speaker: str | None
    start: float
    end: float
    channel: int = 0


@dataclass(frozen=True)
class Transcript:
    utterance: Utterance
    timing: Timing
    words: tuple[TimedWord, ...]
    phones: tuple[TimedWord, ...] = ()
    """From an aligner only. Those of a CTC model are its tokens, whatever their kind."""

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)
