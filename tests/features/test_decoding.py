"""Files as `ffmpeg` and `sox` write them, read with neither on PATH."""

import http.server
import shutil
import struct
import subprocess
import threading

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from pyspeech.errors import UserError
from pyspeech.features.audio import read_audio

FFMPEG = shutil.which("ffmpeg")
pytestmark = pytest.mark.skipif(not FFMPEG, reason="needs ffmpeg on PATH")

RATE = 16000
# Loud and then silent, so that the first frames of a variable bit rate mislead about the length.
SAMPLES = np.pad(np.random.default_rng(0).normal(0, 3000, RATE), (0, 2 * RATE)).astype(np.int16)
NO_XING = "-vn -write_xing 0"
FILES = {
    "a.m4a": "-vn",
    "a.aac": "",
    "a.webm": "-vn",
    "a.wma": "-vn",
    "a.g722": "",
    "alac.m4a": "-vn -c:a alac -ac 2",
    "video.mp4": "-map 0:a -map 1:v -c:v mpeg4",
    "mute.mp4": "-map 1:v -c:v mpeg4",
    "a.opus": "",
    "a.ogg": "-vn",
    "stereo.ogg": "-vn -ac 2",
    "a.mp3": "-vn",
    "constant.mp3": NO_XING,
    "constant_44100.mp3": f"{NO_XING} -ar 44100 -ac 2",
    "variable.mp3": f"{NO_XING} -q:a 4",
    "rising.mp3": f"{NO_XING} -q:a 4 -af areverse",
    "mp3.wav": "-c:a libmp3lame",
    "streamed.wav": "-seekable 0",
    "streamed_24.wav": "-seekable 0 -c:a pcm_s24le",
    "streamed_rf64.wav": "-seekable 0 -rf64 always",
    "streamed.flac": "-seekable 0",
    "streamed.w64": "-seekable 0",
}


def ffmpeg(*arguments, **options):
    command = [FFMPEG, "-v", "error", "-nostdin", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    soundfile.write(folder / "in.wav", SAMPLES, RATE)
    outputs = [word for name, options in FILES.items() for word in [*options.split(), name]]
    ffmpeg("-i", "in.wav", "-f", "lavfi", "-i", "color=s=16x16:d=1", *outputs, cwd=folder)
    for name in ("cat", "bash"):
        (folder / name).symlink_to(shutil.which(name))
    return folder


@pytest.fixture(params=["{}", "cat {} |"], ids=["file", "pipe"])
def read(request, folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.chdir(folder)
    return lambda name: read_audio("r1", request.param.format(name))


def by_ffmpeg(path):
    return np.frombuffer(ffmpeg("-i", path, "-f", "s16le", "-"), "<i2")


@pytest.mark.parametrize("name", ["a.m4a", "a.aac", "a.wma", "alac.m4a", "video.mp4"])
def test_other_formats_read_as_the_ffmpeg_program_reads_them(read, caplog, name):
    found, expected = read(name).samples.ravel(), by_ffmpeg(name)
    # FFmpeg's versions differ in rounding, and in how much padding they leave at the end.
    length = min(len(found), len(expected))
    assert_allclose(found[:length], expected[:length], atol=1)
    assert abs(len(found) - len(expected)) <= 2048 and not caplog.messages


def test_opus_in_webm_loses_the_whole_of_its_delay(read):
    audio = read("a.webm")
    assert (audio.rate, len(audio.samples)) == (48000, 3 * len(SAMPLES))
    assert np.corrcoef(audio.samples[::3, 0], SAMPLES)[0, 1] > 0.8


def test_a_format_with_no_header_is_known_by_its_suffix(folder):
    found = read_audio("r1", str(folder / "a.g722"))
    assert_array_equal(found.samples[:, 0], by_ffmpeg(folder / "a.g722"))


@pytest.mark.parametrize("name", ["a.opus", "a.ogg", "a.mp3", "constant.mp3"])
def test_what_libsndfile_reads_whole_keeps_its_rate_and_values(read, name):
    with soundfile.SoundFile(name) as file:
        expected = np.rint(file.read(dtype="float32") * 32768)
    audio = read(name)
    assert audio.rate == RATE
    assert_array_equal(audio.samples[:, 0], expected)


@pytest.mark.parametrize(
    "name", ["constant.mp3", "constant_44100.mp3", "variable.mp3", "rising.mp3", "mp3.wav"]
)
def test_an_mp3_with_no_xing_header_is_read_whole_with_no_warning(read, caplog, name):
    assert_allclose(read(name).samples.ravel(), by_ffmpeg(name), atol=1)
    assert not caplog.messages


@pytest.mark.parametrize("name", [name for name in FILES if name.startswith("streamed")])
def test_ffmpegs_streamed_headers_give_all_the_samples_with_no_warning(read, caplog, name):
    assert_array_equal(read(name).samples[:, 0], SAMPLES)
    assert not caplog.messages


# The sizes that sox leaves for 24-bit mono and stereo, and that arecord leaves.
@pytest.mark.parametrize("size", [0x7FFFEFFF, 0x7FFFEFFC, 0x80000000])
def test_soxs_streamed_24_bit_header_gives_all_the_samples(read, folder, caplog, size):
    data = bytearray((folder / "streamed_24.wav").read_bytes())
    struct.pack_into("<I", data, data.index(b"data") + 4, size)
    (folder / "sox.wav").write_bytes(data)
    assert_array_equal(read("sox.wav").samples[:, 0], SAMPLES)
    assert not caplog.messages


@pytest.mark.skipif(not shutil.which("sox"), reason="sox is not on PATH")
def test_a_streamed_header_that_a_second_sox_rescaled_gives_all_the_samples(caplog):
    first = "sox -n -r 48000 -b 24 -t wav - synth 1 sine 300"
    audio = read_audio("chain", f"{first} | sox -t wav - -r 8000 -b 16 -t wav - |")
    assert (audio.rate, len(audio.samples)) == (8000, 8000)
    assert all(record.levelname == "INFO" for record in caplog.records)  # sox's own remarks


@pytest.mark.parametrize("name", ["a.mp3", "constant.mp3", "a.ogg", "a.opus"])
def test_files_that_were_joined_are_read_to_the_end(read, folder, caplog, name):
    (folder / "joined").write_bytes(2 * (folder / name).read_bytes())
    audio = read("joined")
    assert len(audio.samples) / audio.rate == pytest.approx(6, abs=0.2)
    assert not caplog.messages


def test_joined_ogg_files_of_different_formats_are_never_read_in_part(read, folder):
    parts = [(folder / name).read_bytes() for name in ("a.ogg", "stereo.ogg")]
    (folder / "joined").write_bytes(b"".join(parts))
    with pytest.raises(UserError, match="convert each part"):
        read("joined")


@pytest.mark.parametrize("name", ["a.mp3", "a.aac"])
def test_a_compressed_file_that_is_cut_short_is_warned_of(read, folder, caplog, name):
    (folder / "cut").write_bytes((folder / name).read_bytes()[:4000])
    assert 0 < len(read("cut").samples) < len(SAMPLES)
    assert "cut short" in caplog.text


def test_a_video_with_no_sound_is_refused(read):
    with pytest.raises(UserError, match="no audio track"):
        read("mute.mp4")


PLAYLIST = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.ffconcat", "ffconcat version 1.0\nfile a.aac\n"), ("a.m3u8", PLAYLIST.format("a.aac"))],
)
def test_a_file_that_names_another_does_not_open_it(read, folder, name, text):
    (folder / name).write_text(text)
    assert len(by_ffmpeg(name))
    with pytest.raises(UserError, match="not readable as audio"):
        read(name)


def test_a_playlist_does_not_open_a_url(folder):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.aac"
        (folder / "url.m3u8").write_text(PLAYLIST.format(url))
        with pytest.raises(UserError, match="not readable as audio"):
            read_audio("r1", str(folder / "url.m3u8"))
        server.shutdown()
    assert not requests
