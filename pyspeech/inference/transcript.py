"""What was said in an utterance, and when."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from pyspeech.kaldi.ctm import TimedWord, Track

Timing = Literal["hmm", "ctc", "attention", "spread"]
"""Where times come from: an HMM's path, CTC's peaks, Whisper's attention, or loudness alone."""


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
class Alternative:
    """A sentence of an n-best list. Scores are natural logarithms, and higher is better."""

    text: str
    score: float
    """What the list is ranked by: the two others under the model's weights, less word penalties."""
    acoustic_score: float
    language_score: float


@dataclass(frozen=True)
class Transcript:
    utterance: Utterance
    timing: Timing
    words: tuple[TimedWord, ...]
    phones: tuple[TimedWord, ...] = ()
    """From an aligner only. Those of a CTC model are its tokens, whatever their kind."""
    track: Track | None = None
    """The file and channel for CTM, where `reco2file_and_channel` gives them."""
    nbest: tuple[Alternative, ...] = ()
    """If asked for: the best distinct sentences, beginning with this one."""

    def in_file(self, tracks: Mapping[str, Track]) -> Self:
        return replace(self, track=tracks.get(self.utterance.recording))

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)
