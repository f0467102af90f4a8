"""Cutting long audio into the pieces that Whisper takes at once."""

from collections.abc import Iterable

from pyspeech.data.inputs import Matrix
from pyspeech.features.loudness import Loudness
from pyspeech.features.recording import Recording
from pyspeech.tasks.whisper.settings import FRAMES_A_SECOND, WINDOW_FRAMES


def of_recording(audio: Recording, channel: int, longest_frames: int) -> list[Recording]:
    """Audio in which nothing stands out gives no piece, as Whisper would invent words for it."""
    stretches = list(Loudness.of(audio, channel).stretches()) if len(audio) else []
    if stretches and len(audio) * FRAMES_A_SECOND <= WINDOW_FRAMES * audio.rate:
        return [audio]
    longest = longest_frames * audio.rate // FRAMES_A_SECOND
    return [audio[piece] for piece in joined(stretches, longest)]


def of_waveform(frames: Matrix, longest_frames: int) -> list[Matrix]:
    """The same for a set's utterance, as (frames, samples). There is always at least one piece."""
    if len(frames) <= WINDOW_FRAMES:
        return [frames]
    stretches = Loudness(frames.var(axis=1).astype(float), 1).stretches()
    return [frames[piece] for piece in joined(stretches, longest_frames)] or [frames[:0]]


def joined(stretches: Iterable[slice], longest: int) -> list[slice]:
    """Join neighbouring stretches of speech, and the pauses between them, up to a length."""
    pieces: list[slice] = []
    for stretch in stretches:
        if pieces and stretch.stop - pieces[-1].start <= longest:
            pieces[-1] = slice(pieces[-1].start, stretch.stop)
        else:
            pieces.append(stretch)
    return pieces
