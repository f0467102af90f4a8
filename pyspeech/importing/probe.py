"""The length, rate and channels of audio, from its header where that can be trusted."""

from contextlib import suppress
from typing import NamedTuple

import soundfile

from pyspeech.errors import UserError
from pyspeech.features.audio import stream_audio
from pyspeech.kaldi import pipes

# A header that was written to a pipe claims no length, or an absurd one.
_MAX_SECONDS = 1e6


class AudioFacts(NamedTuple):
    seconds: float
    rate: int
    channels: int


def probe(key: str, location: str) -> AudioFacts:
    """Describe a value of wav.scp. The length of compressed audio may be an estimate."""
    facts = None if pipes.is_command(location) else _from_header(location)
    return facts if facts and 0 < facts.seconds < _MAX_SECONDS else measure(key, location)


def measure(key: str, location: str) -> AudioFacts:
    """The same, exactly, by decoding all of the audio."""
    lengths: list[int] = []
    sound = stream_audio(key, location, lambda block: lengths.append(len(block)))
    if not sum(lengths):
        raise UserError(f"{key} at {location}: the audio holds no samples")
    return AudioFacts(sum(lengths) / sound.rate, sound.rate, sound.channels)


def _from_header(path: str) -> AudioFacts | None:
    with suppress(soundfile.SoundFileError, TypeError), soundfile.SoundFile(path) as file:
        return AudioFacts(file.frames / file.samplerate, file.samplerate, file.channels)
    from pyspeech.features import ffmpeg  # Slow to import, and most corpora do not need it.

    with (
        suppress(UserError, OSError),
        open(path, "rb") as stream,
        ffmpeg.open_track(stream) as track,
    ):
        if track.duration and track.time_base:
            return AudioFacts(float(track.duration * track.time_base), track.rate, track.channels)
    return None
