"""What was said in an utterance, and when."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from pyspeech.kaldi.ctm import TimedWord, Track

Timing = Literal["hmm", "ctc", "attention", "spread"]
"""Where times come from: an HMM's path, CTC's peaks, Whisper's attention, or loudness alone."""

MAX_DOUBT = 1.0
"""By default, a mismatch with more doubt than this is marked."""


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
class Mismatch:
    """A place where the text and the speech differ. Times are seconds into the recording."""

    kind: Literal["untranscribed", "unspoken", "different", "unknown"]
    """Speech that the text lacks; words that are not spoken; words that sound unlike the speech
    in their place; or words that the model cannot spell."""
    start: float
    end: float
    words: range
    """Their places in the transcript. For untranscribed speech it is empty, and starts at the
    next word."""
    doubt: float
    """About how many phones or tokens are clearly wrong."""

    def exceeds(self, max_doubt: float) -> bool:
        """A word that has no times is always in doubt."""
        return self.doubt > max_doubt or self.kind in ("unspoken", "unknown")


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
    mismatches: tuple[Mismatch, ...] = ()
    """From an aligner only, in order of time."""

    def in_file(self, tracks: Mapping[str, Track]) -> Self:
        return replace(self, track=tracks.get(self.utterance.recording))

    def without_confidences(self) -> Self:
        return replace(self, words=tuple(replace(word, confidence=None) for word in self.words))

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)

    def text_of(self, mismatch: Mismatch) -> str:
        return " ".join(self.words[place].word for place in mismatch.words)


@dataclass(frozen=True)
class StreamResult:
    """The words of the current utterance. They replace those of its earlier results."""

    key: str
    """The utterance's: the stream's own, and a number."""
    words: tuple[str, ...]
    heard: float
    """The seconds of the stream that had been decoded."""
    transcript: Transcript | None = None
    """Only once the utterance has ended: the words with their times in the stream."""

    @property
    def is_final(self) -> bool:
        return self.transcript is not None

    @property
    def text(self) -> str:
        return " ".join(self.words)
