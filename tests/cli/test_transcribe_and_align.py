"""What both commands read and write: files, data directories, channels and formats."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy.signal import resample_poly

from inline import run_inline
from pyspeech import cli
from pyspeech.api import UserError
from pyspeech.api.models import Aligner, Transcriber
from pyspeech.data.inputs import FeatureSet
from pyspeech.inference.front_end import FrontEnd
from pyspeech.kaldi.datadir import DataDir
from tone_models import CTC, PHONES, SECONDS, SHARED, TIMES, check_ctm


@pytest.fixture
def segmented(tmp_path, files, text):
    """One stereo recording behind a command, with a speaker on each channel."""
    left, right = (soundfile.read(files[key])[0] for key in ("test0", "test1"))
    sound = np.column_stack([np.pad(left, (16000, 0)), np.pad(right, (0, 16000))])
    soundfile.write(tmp_path / "call.wav", sound, 8000)
    tables = {
        "wav.scp": f"a/call cat {tmp_path}/call.wav |\n",
        "segments": "u1 a/call 2 3.205\nu2 a/call 0 1.2 1\n",
        "utt2spk": "u1 ann\nu2 bo\n",
        "text": f"u1 {' '.join(text['test0'])}\nu2 {' '.join(text['test1'])}\n",
    }
    for name, table in tables.items():
        (tmp_path / name).write_text(table, encoding="utf-8")
    return tmp_path


def test_a_data_directory_gives_what_stage_4_gave(recipe, model, run):
    output = run("transcribe", model, recipe / "data/test")
    assert output == (model / "test/hyp.txt").read_text(encoding="utf-8")


def test_the_network_hears_a_data_directory_as_in_stage_4(recipe, hybrid, monkeypatch):
    monkeypatch.chdir(recipe)
    front_end, path = FrontEnd(hybrid, None, cut=True), recipe / "data/test"
    [folder] = recipe.glob("data/fbank-*/test")
    stored = FeatureSet(folder, front_end.config.input)
    heard = {
        clip.utterance.key: next(front_end.pieces(clip)).inputs
        for clip in front_end.directory(path, DataDir.read(path))
    }
    assert heard.keys() == stored.frames.keys()
    for key, inputs in heard.items():
        assert_allclose(inputs, stored.read(key), atol=1e-4)


def test_a_long_quiet_recording_at_another_rate_has_its_words_in_place(
    model, files, text, run, tmp_path
):
    """At 130 s it is over what CTC takes at once. Between the utterances is digital silence."""
    starts = {"test0": 1, "test1": 1 + SECONDS, "test2": 64, "test3": 128}
    sound = np.zeros(130 * 11025)
    for key, start in starts.items():
        samples = resample_poly(soundfile.read(files[key])[0], 441, 320) / 5
        sound[round(start * 11025) :][: len(samples)] = samples
    soundfile.write(tmp_path / "long.flac", sound, 11025)
    output = run("transcribe", model, tmp_path / "long.flac", "--format", "ctm")
    words = [word for key in starts for word in text[key]]
    check_ctm(output, "long", words, np.vstack([TIMES + start for start in starts.values()]))
    output = run("align", model, tmp_path / "long.flac", "--text", " ".join(words))
    check_ctm(output, "long", words, np.vstack([TIMES + start for start in starts.values()]))


@pytest.mark.parametrize("command", ["transcribe", "align"])
def test_segments_are_timed_within_their_recording(command, hybrid, segmented, text, run):
    output = run(command, hybrid, segmented, "--format", "ctm")
    check_ctm(output, "a/call", text["test0"] + text["test1"], np.vstack([TIMES + 2, TIMES]))
    assert [line.split()[1] for line in output.splitlines()] == list("111222")
    found = json.loads(run(command, hybrid, segmented, "--format", "json"))["utterances"]
    places = [(each["key"], each["speaker"], each["start"], each["end"]) for each in found]
    assert places == [("u2", "bo", 0, 1.2), ("u1", "ann", 2, 3.2)]


def test_a_channel_can_be_chosen(hybrid, segmented, text, run):
    for channel, key in enumerate(("test0", "test1")):
        output = run("transcribe", hybrid, segmented / "call.wav", "--channel", channel)
        assert output.split() == ["call", *text[key]]
    assert "no channel 2" in run("transcribe", hybrid, segmented, "--channel", 2, status=1)


def test_speech_in_the_centre_of_surround_sound_is_heard(hybrid, files, text, tmp_path, run):
    samples, rate = soundfile.read(files["test0"])
    soundfile.write(path := tmp_path / "film.wav", np.outer(samples, [0, 0, 1, 0, 0, 0]), rate)
    assert run("transcribe", hybrid, path).split() == ["film", *text["test0"]]
    check_ctm(
        run("align", hybrid, path, "--text", " ".join(text["test0"])), "film", text["test0"], TIMES
    )


def test_each_recording_gets_a_file_within_the_folder(hybrid, segmented, files, text, run):
    out = segmented / "out"
    run("align", hybrid, segmented, "--format", "TextGrid", "--output-dir", out)
    both = ("transcribe", hybrid, files["test0"], files["test1"], "--format", "srt")
    assert "give --output-dir" in run(*both, status=1)
    run(*both, "--output-dir", out)
    (out / "test1.srt").write_text("corrected")
    assert "test1.srt would be replaced" in run(*both, "--output-dir", out, status=1)
    assert (out / "test1.srt").read_text() == "corrected"
    run(*both, "--output-dir", out, "--overwrite")
    assert {path.name for path in out.iterdir()} == {"a%2Fcall.TextGrid", "test0.srt", "test1.srt"}
    assert (out / "test1.srt").read_text(encoding="utf-8").split("\n")[2].split() == text["test1"]


@pytest.mark.parametrize(
    ("table", "lines", "message"),
    [
        ("segments", "u1 a/call 2 4\nu2 a/call 0 1 1\n", "u1 in "),
        ("wav.scp", "a/call echo broke >&2; false |\n", "status 1\n  broke"),
        ("wav.scp", None, "no wav.scp"),
        ("text", None, "no `text`"),
        ("text", "u1 aigu\nu2 & & [sol]\n", "does not know & (2), [sol] (1), first in u2"),
        ("reco2file_and_channel", "a/call sw1\n", "line 1: expected `recording file channel`"),
        ("segments", "u1 a/call 0 1 0\nu2 a/call 0 1 1\n", "u1: the audio is silent, or too short"),
    ],
    ids=range(7),
)
def test_a_faulty_directory_is_one_message(hybrid, segmented, run, table, lines, message):
    (segmented / table).unlink(missing_ok=True)
    if lines:
        (segmented / table).write_text(lines)
    assert message in run("align", hybrid, segmented, status=1)


def test_a_search_that_gives_phones_times_phones(recipe, ctc, files, text, run):
    shutil.copytree(ctc, recipe / "exp/greedy")
    greedy = run_inline(recipe, "greedy", SHARED + CTC, "decode.search=greedy")
    output = run("transcribe", greedy, files["test0"], "--format", "ctm")
    check_ctm(output, "test0", [PHONES[word] for word in text["test0"]], TIMES)
    assert Aligner(greedy).file(files["test0"], "aigu").phones[0].word == "A"


def test_a_model_without_ctc_spreads_its_words_and_cannot_align(recipe, files, caplog):
    settings = (
        *('decoder={"name": "recurrent", "width": 16}', "loss.ctc_weight=0", "train.passes=1"),
        *("tokens.kind=words", "decode.search=greedy"),
    )
    attention = run_inline(recipe, "attention", SHARED + CTC, *settings)
    found = Transcriber(attention).file(files["test0"])
    assert found.timing == "spread"
    assert_allclose([found.words[0].start, found.words[-1].end], [0.15, 1.05], atol=0.05)
    assert "cannot align" in caplog.text
    with pytest.raises(UserError, match="cannot align"):
        Aligner(attention)


def test_a_hybrid_on_kaldis_states_spreads_its_words(hybrid, files, text, run, tmp_path):
    final = shutil.copytree(hybrid / "final", tmp_path / "final")
    record = json.loads((final / "model.json").read_text())
    record["config"]["targets"]["alignments"] = "tri3_ali"
    (final / "model.json").write_text(json.dumps(record))
    (final / "states.json").unlink()
    output = run("transcribe", final, files["test0"], "--format", "json")
    [found] = json.loads(output)["utterances"]
    assert (found["timing"], found["text"].split()) == ("spread", text["test0"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["align", "m", __file__], "as a text file, or as --text"),
        (["align", "m", __file__, "one two"], "no such file: one two; give the words"),
        (["align", "m", __file__, "--text", " "], "holds no words"),
        (["align", "m", ".", "--text", "one"], "whose words are in its `text`"),
        (["transcribe", "m", ".", __file__], "give one data directory, or audio files"),
    ],
    ids=range(5),
)
def test_faulty_arguments_are_refused_before_a_model_is_opened(run, words, message):
    assert message in run(*words, status=1)


def test_two_files_never_share_a_key(run, tmp_path):
    for name in ("a b.wav", "a_b.wav"):
        (tmp_path / name).touch()
    assert "rename one" in run("transcribe", "m", *tmp_path.iterdir(), status=1)


def test_files_of_one_name_are_keyed_from_their_common_folder(hybrid, files, run, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "x.flac").symlink_to(files["test0"])
    output = run("transcribe", hybrid, tmp_path / "a/x.flac", tmp_path / "b/x.flac")
    assert [line.split()[0] for line in output.splitlines()] == ["a/x.flac", "b/x.flac"]


@pytest.fixture
def call(segmented, text):
    """Both sides of a call as recordings, whose order is not their channels'. Two overlap."""
    left, right = (" ".join(text[key]) for key in ("test0", "test1"))
    tables = {
        "wav.scp": f"x {segmented}/call.wav\ny {segmented}/call.wav\n",
        "reco2file_and_channel": "x sw1 B\ny sw1 A\n",
        "segments": "u1 y 2 3.2 0\nu2 x 0 1.2 1\nu3 y 2.01 3.2 0\n",
        "utt2spk": "u1 ann\nu2 bo\nu3 ann\n",
        "text": f"u1 {left}\nu2 {right}\nu3 {left}\n",
        "stm": f"sw1 A ann 2 3.2 {' '.join(np.repeat(text['test0'], 2))}\nsw1 B bo 0 1.2 {right}\n",
    }
    for name, table in tables.items():
        (segmented / name).write_text(table, encoding="utf-8")
    return segmented


@pytest.mark.parametrize("how", ["transcribe ctm", "align ctm", "align phone-ctm"])
def test_ctm_has_the_tables_files_and_channels_in_order_of_time(hybrid, call, run, how):
    command, kind = how.split()
    rows = [line.split() for line in run(command, hybrid, call, "--format", kind).splitlines()]
    assert [row[:2] for row in rows] == [["sw1", "A"]] * 6 + [["sw1", "B"]] * 3
    starts = [*np.repeat(TIMES[:, 0] + 2, 2), *TIMES[:, 0]]
    assert_allclose([float(row[2]) for row in rows], starts, atol=0.05)


@pytest.mark.skipif(not shutil.which("sctk"), reason="sctk is not on PATH")
def test_sclite_finds_every_word_of_a_call(hybrid, call, run):
    (call / "ctm").write_text(run("align", hybrid, call, "--format", "ctm"), encoding="utf-8")
    command = "sctk sclite -r stm stm -h ctm ctm -e utf-8 -o rsum stdout"
    report = subprocess.run(command.split(), cwd=call, capture_output=True, text=True, check=True)
    # Segments, words; correct, substituted, deleted, inserted.
    assert re.search(r"Sum +\| +2 +9 +\| +9 +0 +0 +0 ", report.stdout)


def test_files_are_sorted_for_ctm_and_a_bad_one_loses_no_earlier_work(hybrid, files, capsys):
    command = ["transcribe", str(hybrid), files["test1"], files["test0"], __file__, "--format=ctm"]
    assert cli.main(command) == 1
    keys = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert keys == ["test0"] * 3 + ["test1"] * 3
