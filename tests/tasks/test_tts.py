"""The task `tts`, on a corpus of FSDD's layout in which each digit is a tone."""

import contextlib
import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch

from inline import run_inline
from pyspeech import cli
from pyspeech.api.models import Voice
from pyspeech.configuration import read_yaml
from pyspeech.data.plans import validation_batches
from pyspeech.errors import UserError
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.tasks.tts.sentences import Sentences
from pyspeech.tasks.tts.settings import DecodeSettings
from pyspeech.tasks.tts.system import EXAMPLE, TtsSystem
from pyspeech.tokens.vocabulary import Vocabulary
from recipes import Recipe, history, results

TONES = {"one": (1, 500, 0.15), "two": (2, 2000, 0.3)}  # The digit, Hz and seconds.
TINY = """
task: tts
speaker: ann
features: {sample_rate: 8000, num_mel_bins: 24, frame_length: 32}
model: {frames_per_step: 4, channels: 16, token_convolutions: 1, postnet_layers: 2, width: 32,
  encoder_width: 8, attention_width: 8, location_reach: 1, prenet_width: 8, dropout: 0}
train: {optimizer: adam, learning_rate: 1e-2, clip_norm: 1, batch_size: 200, steps: 60,
  plots_every: 2}
schedule: {name: cosine, steps: 120, max_iterations: 2}
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    corpus, random = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    # Only ann's are to be learned. Her 0 is in the test set alone, and has unknown letters.
    takes = [(0, "ann", 0, 900, 0.2)] + [
        (digit, speaker, take, factor * pitch, seconds)
        for digit, pitch, seconds in TONES.values()
        for speaker, factor in (("ann", 1), ("bob", 1.5))
        for take in (0, 5, 10, 11)
    ]
    for digit, speaker, take, pitch, seconds in takes:
        tone = np.sin(2 * np.pi * pitch * np.arange(int(8000 * seconds)) / 8000)
        samples = 0.3 * tone + random.normal(0, 0.003, len(tone))
        soundfile.write(corpus / f"{digit}_{speaker}_{take}.wav", samples, 8000)
    recipe = Recipe.copy("fsdd", tmp_path_factory.mktemp("tts") / "ma voix é")
    recipe.run("--corpus", corpus, "--stop-stage", 0)
    recipe.exp = run_inline(recipe.folder, "tiny", TINY, jobs=2)
    return recipe


@pytest.fixture
def system(recipe):
    config = make_config(read_yaml(recipe.exp / "config.yaml"), "config.yaml")
    with contextlib.chdir(recipe.folder):
        yield TtsSystem(Experiment(recipe.exp, config))


@pytest.fixture
def moved(recipe, tmp_path):
    return shutil.copytree(recipe.exp / "final", tmp_path / "moved")


def synthesize(model, text, output):
    return cli.main(["synthesize", str(model), text, "-o", str(output)])


def test_stages_score_one_speaker_as_validation_does(recipe):
    dev, last = results(recipe.exp)["dev"], history(recipe.exp)[-1]["cv_figures"]
    low, high = dev.pop("mcd_interval")
    assert low <= dev["mcd"] <= high
    assert dev == {"mcd": pytest.approx(last["mcd"], rel=1e-3), "stopped": 100, "utterances": 2}
    assert dev["mcd"] < 3
    rows = (recipe.exp / "test/per_utterance.txt").read_text().splitlines()
    assert [row.split()[::2] for row in rows] == [["ann-1-00", "stopped"], ["ann-2-00", "stopped"]]


def test_an_utterance_that_cannot_be_said_is_left_out_and_listed(recipe):
    [line] = (recipe.exp / "log/left_out.test.txt").read_text().splitlines()
    assert line.startswith("ann-0-00 ") and "do not include 'r', 'z'" in line


def test_stage_4_leaves_an_example(recipe):
    example = EXAMPLE.read(recipe.exp / "dev/example.json")
    assert (example["utterance"], example["tokens"]) == ("ann-1-05", ["o", "n", "e", "<end>"])
    shapes = [np.shape(example[name]) for name in ("mel", "real_mel", "attention")]
    assert shapes == [(12, 24), (12, 24), (3, 4)]
    assert soundfile.info(recipe.exp / "dev/example.wav").frames == 11 * 80 + 256


@pytest.mark.parametrize("word", TONES)
def test_a_moved_model_gives_each_word_its_pitch_and_length(moved, tmp_path, capsys, word):
    assert synthesize(moved, word.title(), tmp_path / "out.wav") == 0
    samples, rate = soundfile.read(tmp_path / "out.wav")
    _, pitch, seconds = TONES[word]
    assert np.abs(np.fft.rfft(samples, rate)).argmax() == pytest.approx(pitch, rel=0.1)
    assert len(samples) / rate == pytest.approx(seconds, abs=0.05)
    assert capsys.readouterr().err == ""


def test_python_gives_the_samples_that_the_command_writes(moved, tmp_path):
    assert synthesize(moved, "one", tmp_path / "out.wav") == 0
    samples, rate = soundfile.read(tmp_path / "out.wav", dtype="int16")
    voice = Voice(str(moved))
    assert (voice.synthesize("one").tolist(), voice.sample_rate) == (samples.tolist(), rate)


def test_long_text_and_speech_that_is_cut_off_are_warned_of(moved, tmp_path, capsys):
    DecodeSettings(max_frames_per_token=1, stop_threshold=0.999999).write(moved)
    assert synthesize(moved, "twoo", tmp_path / "out.wav") == 0
    assert soundfile.info(tmp_path / "out.wav").frames == 4 * 80 + 256
    warnings = capsys.readouterr().err
    assert "longer than any the model learned from" in warnings
    assert "did not stop by itself" in warnings


@pytest.mark.parametrize(
    ("text", "output", "message"),
    [
        ("six", "out.wav", "do not include 'i', 's', 'x'"),
        ("one", "absent/out.wav", "in a folder that exists"),
        ("one", "moved", "give a plain file"),
        ("one", "out.mp3", "must end in .wav"),
    ],
)
def test_a_refusal_writes_nothing(moved, tmp_path, capsys, text, output, message):
    assert synthesize(moved, text, tmp_path / output) == 1
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [moved]


def test_a_recogniser_is_not_taken_for_a_synthesiser(moved, tmp_path, capsys):
    record = json.loads((moved / "model.json").read_text())
    (moved / "model.json").write_text(json.dumps({**record, "config": {"task": "asr"}}))
    assert synthesize(moved, "one", tmp_path / "out.wav") == 1
    assert "task asr, which gives no speech" in capsys.readouterr().err


def test_losses_follow_their_formulas_and_leave_out_padding(system):
    task = system.build_task()
    [examples] = validation_batches(task.cv_set.lengths, 999, divisible=False)
    batch, model = task.cv_set.load(examples), task.build_model()
    assert batch.frame_counts == [27, 12]  # 7 and 3 steps, each over 4 tokens.
    model.register_forward_hook(
        lambda _, inputs, guess: replace(
            guess,
            coarse=batch.frames + 2 * model.deviation,
            frames=batch.frames - model.deviation,
            stops=torch.full((2, 7), math.log(1 / 3)),  # A probability of a quarter.
            attention=torch.eye(4)[0].expand(2, 7, 4),
        )
    )
    losses = task.losses(model, batch)
    offsets = [(step + 0.5) / steps - 0.5 / 4 for steps in (7, 3) for step in range(steps)]
    assert {name: float(loss.total) for name, loss in losses.items()} == pytest.approx(
        {
            "decoder": 2 * 39,
            "postnet": 39,
            "stop": -8 * math.log(3 / 4) - 2 * 5 * math.log(1 / 4),
            "guide": sum(1 - math.exp(-(offset**2) / 0.32) for offset in offsets),
        }
    )
    counts = {"decoder": 39, "postnet": 39, "stop": 10, "guide": 10}
    assert {name: loss.count for name, loss in losses.items()} == counts == task.counts(examples)


def test_plots_have_time_across_and_high_frequencies_on_top(system):
    task = system.build_task()
    [examples] = validation_batches(task.cv_set.lengths, 999, divisible=False)
    plots = task.plots(task.build_model(), task.cv_set.load(examples[::-1]))
    shapes = {name: plot.shape for name, plot in plots.items()}
    assert shapes == {"mel/real": (24, 12), "mel/predicted": (24, 12), "attention": (4, 3)}
    assert plots["mel/real"][:, 0].argmax() > 12  # 500 Hz is in the lower half.


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"speaker": "anne"}, "the dev set has no anne; did you mean ann?"),
        ({"batches": {"max_length": 11}}, "no utterance of dev .*12 frames are over"),
    ],
)
def test_a_set_with_nothing_to_say_is_refused(system, changes, message):
    config = make_config({**system.config.model_dump(), **changes}, "settings")
    with pytest.raises(UserError, match=message):
        Sentences(system.experiment.features / "dev", config, Vocabulary.read(system.targets))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"features": {"kind": "mfcc"}}, "must be log filterbanks"),
        ({"features": {"use_energy": True}}, "without pitch and use_energy"),
        ({"features": {"extractor": "existing"}}, "--feats existing"),
        ({"features": {"frame_shift": 20}}, "at most half of frame_length"),
        ({"features": {"speeds": [0.9, 1]}}, "several pitches"),
        ({"tokens": {"kind": "words"}}, "characters or phones"),
        ({"model": {"name": "tacotron"}}, "did you mean tacotron2"),
    ],
)
def test_settings_that_give_no_voice_are_refused(values, message):
    with pytest.raises(UserError, match=message):
        make_config({"task": "tts", "schedule": {"metric": "loss"}, **values}, "settings")


def test_by_default_newbob_watches_relative_gains_in_the_loss():
    schedule = make_config({"task": "tts"}, "conf").schedule
    assert (schedule.metric, schedule.direction, schedule.relative) == ("loss", "min", True)


def test_the_report_has_plots_from_training_and_from_synthesis(recipe):
    page = (recipe.exp / "report.html").read_text(encoding="utf-8")
    for title in ("attention, at iteration", "mel/predicted, at iteration", "Synthesised: "):
        assert f'alt="{title}' in page
