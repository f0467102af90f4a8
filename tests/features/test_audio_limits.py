"""Absurd rates, channel counts and lengths in audio headers, within 1.5 GB of memory."""

import re
import struct

import numpy as np
import pytest
import soundfile

import limited
from pyspeech.errors import UserError
from pyspeech.features import audio, sound_files


def wav(rate=16000, channels=1, bits=16, data=b"\1" * 12288, size=None):
    size, width = size or len(data), channels * bits // 8
    form = struct.pack("<IHHIIHH", 16, 1, channels, rate, rate * width % 2**32, width % 2**16, bits)
    riff = struct.pack("<I", size + 36)
    return b"RIFF" + riff + b"WAVEfmt " + form + b"data" + struct.pack("<I", size) + data


FILES = {
    "fast.wav": wav(1_999_999_999),
    "high.wav": wav(16_000_000),
    "slow.wav": wav(1),
    "odd.wav": wav(1009),
    "wide.wav": wav(channels=1024, bits=24),
    "wider.wav": wav(channels=30000, data=bytes(120000)),
    "claims.wav": wav(size=3 * 10**9),
    "wav.ark": b"a " + wav(size=3 * 10**9),
}
CASES = {
    "fast": ("samples('fast.wav')", "refused: .*1,999,999,999 Hz, outside the limits"),
    "fast_pipe": ("samples('cat fast.wav |')", "refused: .*1,999,999,999 Hz"),
    "high": ("samples('high.wav')", "refused: .*16,000,000 Hz"),
    "slow": ("samples('slow.wav')", "refused: .* 1 Hz, outside the limits of 1,000 to 768,000"),
    "odd": ("samples('odd.wav', 384000, 0.9)", "accepted"),
    "wide": ("samples('wide.wav')", "accepted"),
    "wider": ("samples('wider.wav')", "refused"),
    "claims": ("samples('claims.wav')", "accepted"),
    "archive": ("samples('wav.ark:2')", "accepted"),
    "large": ("samples('large.wav')", "refused: .*does not fit in memory"),
    "upsampled": ("samples('long.wav', 384000)", "refused: .*does not fit in memory"),
}
SETUP = """
    from pyspeech.features.audio import read_audio
    def samples(location, rate=16000, speed=1):
        return read_audio("a", location).mono(0, rate, speed)
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    for name, rate, size in [("large.wav", 16000, 3 * 10**9), ("long.wav", 1000, 10**7)]:
        with (folder / name).open("wb") as file:
            file.write(wav(rate, size=size))
            file.truncate(44 + size)
    return limited.outcomes(SETUP, {name: code for name, (code, _) in CASES.items()}, folder)


@pytest.mark.parametrize("name", CASES)
def test_audio_is_read_or_refused_without_running_out_of_memory(outcomes, name):
    assert re.match(CASES[name][1], outcomes[name]), outcomes[name]


def test_a_ratio_that_is_rounded_keeps_the_length():
    found = audio.Audio(np.ones((1009, 1), np.int16), 1009).mono(0, 96000)
    assert len(found) == pytest.approx(96000, abs=1)


def test_a_recording_over_the_limit_is_refused_as_bytes_or_as_samples(tmp_path, monkeypatch):
    for module in (audio, sound_files):
        monkeypatch.setattr(module, "MAX_BYTES", 100_000)
    soundfile.write(tmp_path / "a.flac", np.zeros(60_000), 8000)
    for location in ("yes |", f"{tmp_path}/a.flac"):
        with pytest.raises(UserError, match="over the limit of 16 GiB"):
            audio.read_audio("a", location)
