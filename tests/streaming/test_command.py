"""`pyspeech transcribe --stream`."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import without_torch
from pyspeech import cli

MAIN = "from pyspeech import cli; sys.exit(cli.main(sys.argv[1:]))"


def lines(text, key="stream"):
    return [f"{key}-{number:06} {' '.join(words)}" for number, words in enumerate(text, 1)]


def test_an_utterance_is_printed_before_the_input_ends_and_ctrl_c_loses_none(trained, talk):
    samples, text = talk
    command = [sys.executable, "-m", "pyspeech", "transcribe", "--stream", trained("ctc.onnx"), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(samples[:20_000].tobytes())
        process.stdin.flush()
        first = process.stdout.readline().decode()
        process.stdin.write(samples[20_000:].tobytes())
        process.stdin.flush()
        rest = [process.stdout.readline().decode() for _ in text[1:-1]]
        process.send_signal(signal.SIGINT)
        last = process.stdout.read().decode()
    assert [first, *rest] == [f"{line}\n" for line in lines(text)[:-1]]
    assert f"{lines(text)[-1]}\n".startswith(last.rstrip()) and process.returncode == 0


def test_ffmpegs_stereo_wav_is_read_from_a_pipe_without_torch(trained, talk, tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not on PATH")
    # At this rate, FFmpeg writes the extensible form of the header.
    speech = resample_poly(talk[0] / 32768, 12, 1)
    soundfile.write(tmp_path / "a.flac", np.column_stack([0 * speech, speech]), 96_000)
    convert = ["ffmpeg", "-v", "error", "-i", tmp_path / "a.flac", "-f", "wav", "-"]
    words = (
        "transcribe",
        "--stream",
        trained("hybrid.onnx"),
        "-",
        "--channel",
        1,
        "--format",
        "json",
    )
    with subprocess.Popen(convert, stdout=subprocess.PIPE) as ffmpeg:
        output = without_torch.run(MAIN, *words, stdin=ffmpeg.stdout)
    records = [json.loads(line) for line in output.splitlines()]
    final = [record for record in records if record["final"]]
    assert [tuple(word["word"] for word in each["words"]) for each in final] == talk[1]
    assert len(records) > 2 * len(final) and records[0]["format"] == "stream result"


def test_raw_samples_at_another_rate_give_text_or_ctm(trained, talk, tmp_path, capsys):
    (tmp_path / "my talk.raw").write_bytes(resample_poly(talk[0], 2, 1).astype("<i2").tobytes())
    words = ["transcribe", str(trained("hybrid")), str(tmp_path / "my talk.raw"), "--stream"]
    capsys.readouterr()
    assert cli.main([*words, "--rate", "16000"]) == 0
    assert capsys.readouterr().out.splitlines() == lines(talk[1], "my_talk")
    assert cli.main([*words, "--rate", "16000", "--format", "ctm"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [(row[0], *row[4:]) for row in rows] == [("my_talk", w) for w in sum(talk[1], ())]


@pytest.mark.parametrize(
    ("name", "subtype", "options", "message"),
    [
        ("a.flac", "PCM_16", ["--stream"], "neither raw samples nor a WAV"),
        ("a.mp3", "MPEG_LAYER_III", ["--stream"], "neither raw samples nor a WAV"),
        ("a.wav", "FLOAT", ["--stream"], "not a plain 16-bit WAV"),
        ("a.wav", "PCM_24", ["--stream"], "not a plain 16-bit WAV"),
        ("a.wav", "PCM_16", ["--stream", "--rate", "16000"], "is a WAV at 8000 Hz"),
        ("a.wav", "PCM_16", ["--stream", "--channel", "1"], "no channel 1"),
        ("a.wav", "PCM_16", ["--stream", "--format", "srt"], "not srt"),
        ("a.wav", "PCM_16", ["--stream", "--output-dir", "out"], "only prints"),
        ("a.wav", "PCM_16", ["--pause", "2"], "no effect without --stream"),
    ],
)
def test_what_cannot_be_streamed_is_refused(
    trained, name, subtype, options, message, tmp_path, capsys
):
    soundfile.write(tmp_path / name, np.zeros(800), 8000, subtype)
    model = trained("ctc")
    capsys.readouterr()
    assert cli.main(["transcribe", str(model), str(tmp_path / name), *options]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
