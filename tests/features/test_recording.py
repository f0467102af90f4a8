import io
import os
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal

from pyspeech.features import audio, sound_files
from pyspeech.features.loudness import Loudness
from pyspeech.features.recording import open_recording

RATE = 8000
STEREO = np.arange(-2 * RATE, 2 * RATE, dtype=np.int16).reshape(-1, 2)


def wav_bytes(samples, format="WAV"):
    stream = io.BytesIO()
    soundfile.write(stream, samples, RATE, format=format)
    return stream.getvalue()


def test_a_stretch_of_a_segment_holds_its_own_samples_and_knows_its_place(tmp_path):
    (tmp_path / "a").write_bytes(wav_bytes(STEREO))
    with open_recording("a", tmp_path / "a") as recording:
        part = recording.cut(1.5, 2.2)[800:]
        assert (part.start, part.end) == (1.6, 2.0)
        assert_array_equal(part.load().samples, STEREO[12800:])


def test_a_named_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[wav_bytes(STEREO)], daemon=True).start()
    assert_array_equal(audio.read_audio("a", str(pipe)).samples, STEREO)


def test_a_long_recording_from_a_command_with_an_open_header_is_never_held(tmp_path, monkeypatch):
    monkeypatch.setattr(sound_files, "_BYTES_IN_MEMORY", 1 << 16)
    (tmp_path / "header").write_bytes(wav_bytes(np.zeros(0)))
    size = 40_000_000
    tracemalloc.start()
    with open_recording("a", f"cat {tmp_path}/header; head -c {size} /dev/zero |") as recording:
        assert list(Loudness.of(recording, 0).stretches()) == []
        peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(recording) == size // 2
    assert peak < size / 3


def noise(seconds, rate=RATE):
    """Loud at first and then silent, so that a variable bit rate misleads about the length."""
    return np.random.default_rng(0).normal(0, 0.1, seconds * rate) * (
        np.arange(seconds * rate) < rate
    )


def encoded(samples, format, rate=RATE):
    stream = io.BytesIO()
    soundfile.write(stream, samples, rate, format=format)
    return stream.getvalue()


@pytest.mark.parametrize("rate", [8000, 22050, 44100])
def test_a_long_mp3_is_read_whole_and_quietly(tmp_path, rate, capfd):
    (tmp_path / "a").write_bytes(encoded(noise(14, rate), "MP3", rate))
    assert len(audio.read_audio("a", f"{tmp_path}/a").samples) == 14 * rate
    assert capfd.readouterr().err == ""
