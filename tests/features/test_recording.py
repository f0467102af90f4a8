import io
import os
import shutil
import subprocess
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal

from pyspeech.errors import UserError
from pyspeech.features import audio, containers, sound_files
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
    assert_array_equal(audio.read_file(pipe).samples, STEREO)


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


@pytest.fixture
def m4a(tmp_path, monkeypatch):
    """A file that libsndfile does not know, and a PATH with nothing but a shell."""
    (tmp_path / "bash").symlink_to("/bin/bash")
    monkeypatch.setenv("PATH", str(tmp_path))
    (path := tmp_path / "it's $(a).m4a").write_bytes(b"\0\0\0\x1cftypM4A " + bytes(200))
    return path


def install_ffmpeg(folder, script):
    (folder / "ffmpeg").write_text(f"#!/bin/bash\ncd '{folder}'\n{script}\n")
    (folder / "ffmpeg").chmod(0o755)


def test_other_formats_go_through_ffmpeg(m4a, tmp_path):
    (tmp_path / "decoded").write_bytes(wav_bytes(STEREO, "AU"))
    install_ffmpeg(tmp_path, "printf '%s\\n' \"$@\" > arguments; /bin/cat decoded")
    assert_array_equal(audio.read_file(m4a).samples, STEREO)
    assert f"file:{m4a}" in (tmp_path / "arguments").read_text().splitlines()


def test_a_missing_or_failing_ffmpeg_is_named(m4a, tmp_path):
    with pytest.raises(UserError, match=r"not readable as audio.*install ffmpeg"):
        audio.read_file(m4a)
    install_ffmpeg(tmp_path, "echo moov atom not found >&2; exit 1")
    with pytest.raises(UserError, match=r"(?s)not readable as audio.*moov atom not found"):
        audio.read_file(m4a)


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
    assert len(audio.read_file(tmp_path / "a").samples) == 14 * rate
    with (tmp_path / "a").open("rb") as stream:
        assert 0 <= containers.mp3_samples(stream) - 14 * rate <= 4 * 1152
    assert capfd.readouterr().err == ""


@pytest.fixture(params=["MP3", "OGG"])
def joined(request, tmp_path):
    (tmp_path / "joined").write_bytes(b"".join(encoded(noise(n), request.param) for n in (3, 4)))
    return tmp_path / "joined"


def test_joined_files_are_never_read_in_part(joined, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="only its first 3 s could be read"):
        audio.read_file(joined)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg on PATH")
def test_real_ffmpeg_reads_joined_files_and_m4a(joined, tmp_path):
    subprocess.run(["ffmpeg", "-v", "error", "-i", joined, tmp_path / "a.m4a"], check=True)
    for path in (joined, tmp_path / "a.m4a"):
        assert len(audio.read_file(path).samples) / RATE == pytest.approx(7, abs=0.6)
