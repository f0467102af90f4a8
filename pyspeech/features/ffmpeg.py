"""FFmpeg's demuxers and decoders, through PyAV. No `ffmpeg` program is needed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, groupby
from typing import BinaryIO

import av
import numpy as np
from av.stream import Disposition

from pyspeech.errors import UserError

# With no protocol allowed, a playlist or a concat script can open neither a file nor a URL.
_OPTIONS = {"protocol_whitelist": "none"}


@contextmanager
def open_track(stream: BinaryIO) -> Iterator[av.AudioStream]:
    """Open the audio track that `ffmpeg` would pick: the default, or that with most channels."""
    try:
        with av.open(stream, "r", container_options=_OPTIONS, metadata_errors="ignore") as file:
            if not (tracks := [track for track in file.streams.audio if track.codec_context]):
                raise UserError("not readable as audio: it has no audio track in a known codec")
            yield max(tracks, key=lambda it: (Disposition.default in it.disposition, it.channels))
    except av.error.PatchWelcomeError:
        raise UserError(
            "not readable as audio: FFmpeg does not support it, as with Ogg files of different "
            "formats that were joined; convert each part to WAV or FLAC"
        ) from None
    except av.FFmpegError as error:
        raise UserError(
            f"not readable as audio ({error.strerror}); copy it again, or convert it to WAV or FLAC"
        ) from None


def _packets(track: av.AudioStream) -> Iterator[av.Packet[av.AudioStream]]:
    assert isinstance(track.container, av.container.InputContainer)
    return track.container.demux(track)


@dataclass(frozen=True)
class Contents:
    """What the packets of an MP3 or Ogg file show, without being decoded."""

    seconds: float = 0.0
    # LAME's extension of an MP3's Xing header, which states the length and the encoder's delay.
    has_lame_header: bool = False
    # Whether files were joined: Ogg streams in a chain, or MP3 frames at several sample rates.
    is_joined: bool = False


def scan(stream: BinaryIO) -> Contents:
    """Demultiplex a file. One that FFmpeg does not know, such as free-format MP3, seems empty."""
    with suppress(UserError), open_track(stream) as track:
        is_ogg, durations = track.container.format.name == "ogg", Counter[int]()
        try:
            for number, packet in enumerate(_packets(track)):
                if is_ogg and number and _begins_stream(packet):
                    return Contents(is_joined=True)
                if packet.duration:
                    durations[packet.duration] += 1
        except av.error.PatchWelcomeError:  # An Ogg stream with other parameters than the first.
            return Contents(is_joined=True)
        seconds = sum(ticks * count for ticks, count in durations.items()) * (track.time_base or 0)
        return Contents(float(seconds), bool(track.start_time), not is_ogg and len(durations) > 1)
    return Contents()


def _begins_stream(packet: av.Packet[av.AudioStream]) -> bool:
    """A new stream brings Vorbis new headers, and Opus a delay to skip."""
    if packet.has_sidedata("skip_samples") and any(bytes(packet.get_sidedata("skip_samples"))[:4]):
        return True
    return packet.has_sidedata("new_extradata")


class Decoder:
    """Decodes a track to 16 bits, at the rate and with the channels that it begins with."""

    def __init__(self, track: av.AudioStream) -> None:
        self.is_damaged = False
        self._delay = _remaining_delay(track)
        self._frames = self._decode(track)
        if (first := next(self._frames, None)) is None:
            raise UserError("not readable as audio: no samples can be decoded; copy it again")
        self._first = first
        self.rate, self.channels = first.rate, first.layout.nb_channels

    def _decode(self, track: av.AudioStream) -> Iterator[av.AudioFrame]:
        """Pass over what is damaged, as `ffmpeg` does."""
        # Concatenated MP3 files have tags between them, which fail to decode but are not damage.
        may_hold_tags = track.container.format.name == "mp3"
        try:
            for packet in _packets(track):
                try:
                    yield from track.decode(packet)
                except av.FFmpegError:
                    self.is_damaged |= not may_hold_tags
        except (av.error.InvalidDataError, av.error.EOFError):
            self.is_damaged = True

    def blocks(self) -> Iterator[np.ndarray]:
        """Give int16 `(samples, channels)`."""
        frames, delay = chain([self._first], self._frames), self._delay
        for _, alike in groupby(frames, lambda it: (it.format.name, it.layout.name, it.rate)):
            resampler = av.AudioResampler("s16", self._first.layout, self.rate)
            for frame in chain(alike, [None]):  # None flushes the resampler.
                for block in resampler.resample(frame):
                    yield block.to_ndarray().reshape(-1, self.channels)[delay:]
                    delay = max(0, delay - block.samples)


def _remaining_delay(track: av.AudioStream) -> int:
    """The samples of Opus's pre-skip (RFC 7845, section 5.1) that FFmpeg leaves in WebM.

    It counts the container's delay at the rate of the original audio, though it decodes at 48 kHz.
    """
    codec = track.codec_context
    if codec.name != "opus" or "webm" not in track.container.format.name or not codec.extradata:
        return 0
    return max(0, int.from_bytes(codec.extradata[10:12], "little") - codec.delay)
