import io

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from pyspeech.errors import UserError
from pyspeech.features.audio import Audio, read_audio


def tone(frequency, rate, seconds=1):
    return 10000 * np.sin(2 * np.pi * frequency * np.arange(round(rate * seconds)) / rate)


SAMPLES = tone(440, 16000).round().astype(np.int16)


def encoded(format="WAV", subtype="PCM_16", samples=SAMPLES / 32768, **options):
    stream = io.BytesIO()
    soundfile.write(stream, samples, 16000, subtype, format=format, **options)
    return stream.getvalue()


@pytest.fixture
def read(tmp_path):
    def write_and_read(data, location="{}"):
        path = tmp_path / "un été, 1.raw"
        path.write_bytes(data)
        return read_audio("r1", location.format(path))

    return write_and_read


@pytest.mark.parametrize("location", ["{}", "cat '{}' |"])
@pytest.mark.parametrize(
    ("format", "subtype", "error"),
    [
        *[("WAV", subtype, 1) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
        *[("WAV", subtype, 300) for subtype in ("PCM_U8", "ULAW", "ALAW")],
        ("WAVEX", "PCM_24", 1),
        ("FLAC", "PCM_24", 1),
        ("NIST", "PCM_16", 1),
        ("NIST", "ULAW", 300),
        ("OGG", "OPUS", 300),
    ],
)
def test_every_format_is_read_on_the_16_bit_scale(read, caplog, location, format, subtype, error):
    audio = read(encoded(format, subtype), location)
    assert (audio.rate, audio.samples.shape, audio.samples.dtype) == (16000, (16000, 1), np.int16)
    assert np.abs(audio.samples[:, 0] - SAMPLES).mean() < error
    assert not caplog.messages


@pytest.mark.parametrize("cut", [0, 1002])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_a_wav_file_reads_as_libsndfile_reads_it(tmp_path, caplog, subtype, cut):
    path, data = tmp_path / "a.wav", encoded("WAV", subtype, np.stack([SAMPLES, -SAMPLES], 1))
    path.write_bytes(data[: len(data) - cut])
    audio = read_audio("r1", str(path))
    assert_array_equal(audio.samples, soundfile.read(path, dtype="int16")[0])
    assert audio.rate == 16000
    assert ("cut short" in caplog.text) == bool(cut)


def test_big_endian_wav_and_wav_archives_are_read(read):
    assert_allclose(read(encoded(endian="BIG")).samples[:, 0], SAMPLES, atol=1)
    archive = b"a " + encoded(samples=SAMPLES) + b"b " + encoded()
    assert_array_equal(read(archive, "{}:2").samples[:, 0], SAMPLES)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_streamed_header_gives_all_the_samples(read, caplog, size):
    data = bytearray(encoded(samples=SAMPLES))
    data[4:8] = data[40:44] = size.to_bytes(4, "little")
    assert_array_equal(read(data, "cat '{}' |").samples[:, 0], SAMPLES)
    assert not caplog.messages


@pytest.mark.parametrize("kind", [("WAV", "PCM_16"), ("NIST", "PCM_16"), ("OGG", "OPUS")])
def test_audio_cut_short_is_used_with_a_warning_that_names_it(read, caplog, kind):
    audio = read(encoded(*kind, samples=np.tile(SAMPLES, 3))[:-1001])
    assert 16000 <= len(audio.samples) < 48000
    assert "un été, 1.raw: cut short" in caplog.text


def test_floats_on_another_scale_are_warned_about(read, caplog):
    assert read(encoded(subtype="FLOAT", samples=SAMPLES * 1.0)).samples.max() == 32767
    assert "reach 10000" in caplog.text


SHORTEN = b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"


@pytest.mark.parametrize(
    ("data", "location", "message"),
    [
        (b"", "{}", "empty"),
        (b"", "{}.absent", "No such file"),
        (b"plain text, no audio", "{}", "not readable as audio"),
        (encoded()[:44], "{}", "no samples"),
        (encoded("FLAC")[:2000], "{}", "not readable as audio"),
        (encoded(subtype="FLOAT", samples=np.array([np.nan])), "{}", "NaN"),
        (SHORTEN.ljust(2048), "{}", "sph2pipe"),
        (b"", "false |", "status 1"),
        (encoded(), "head -c 9000 '{}'; echo broke >&2; false |", "status 1\n  broke"),
    ],
    ids=range(9),
)
def test_unreadable_audio_is_named(read, data, location, message):
    with pytest.raises(UserError, match=f"(?s)^r1 at .*{message}"):
        read(data, location)


def test_segments_are_rounded_to_samples_and_may_overshoot_by_half_a_second():
    audio = Audio(np.arange(48000)[:, None], 16000)
    assert audio.cut(2.01, 2.02).samples[[0, -1], 0].tolist() == [32160, 32319]
    assert [len(audio.cut(2, end).samples) for end in (3.005, 3.5, None)] == [16000] * 3
    for times in ((2, 3.51), (3.1, 3.2), (3, None)):
        with pytest.raises(UserError, match="recording of 3 s"):
            audio.cut(*times)


@pytest.mark.parametrize(("rate", "speed"), [(8000, 1), (44100, 1), (16000, 0.9), (22050, 1.1)])
def test_resampling_keeps_a_tone_and_speed_shifts_it(rate, speed):
    found = Audio(tone(3000, rate).round().astype(np.int16)[:, None], rate).mono(0, 16000, speed)
    expected = tone(3000 * speed, 16000, 1 / speed)
    assert abs(len(found) - len(expected)) <= 1
    assert_allclose(found[100:14000], expected[100:14000], atol=10)


def test_downsampling_does_not_alias():
    found = Audio(tone(8400, 48000).astype(np.int16)[:, None], 48000).mono(0, 16000)
    assert np.abs(found[100:-100]).max() <= 6
