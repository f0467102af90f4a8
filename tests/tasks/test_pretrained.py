"""Tiny random models as features and as an encoder, through every stage and then from audio."""

import json
import shutil
import signal
import subprocess
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
import yaml

import fine_tuning
import tiny_pretrained
import tones
import workers
from inline import run_inline
from pyspeech.api.models import Aligner, Detector, Embedder, Transcriber
from pyspeech.api.stages import FeatureStage, Stage
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.errors import UserError
from pyspeech.experiment.registry import find_system, make_config, open_experiment
from pyspeech.features.audio import read_audio
from pyspeech.features.extract import compute
from pyspeech.features.hidden_states import HiddenStates
from pyspeech.features.settings import FeatureSettings
from pyspeech.kaldi.archive import read_scp
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.pretrained import encoder_files, sources
from pyspeech.stages.options import Resources
from recipes import history, results

FEATURES = """
features: {kind: pretrained, source: whisper, layer: 1, speeds: [0.9, 1.0]}
schedule: {name: constant, max_iterations: 1}
model: {name: tdnn, width: 24, contexts: [[-1, 0, 1]]}
"""
ENCODER = """
schedule: {name: constant, max_iterations: 2}
model: {name: pretrained, source: %s, frozen_iterations: 1}
"""
CTC = "train: {optimizer: adamw, learning_rate: 1e-2, weight_decay: 0.1, batch_size: 400}\n"
SPEAKER = """
task: speaker
embedding_size: 4
crops: {shortest: 20, longest: 30}
train: {optimizer: muon, steps: 2, batch_size: 4}
"""
EXPERIMENTS = {
    "hybrid": FEATURES
    + """
targets: {states_per_phone: 1, flat_start: {rounds: 2, tied_rounds: 1, steps: 60, width: 24}}
chunks: {length: 16}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 4, passes: 3}
decode: {ngram_order: 1, acoustic_scales: [1]}
""",
    "events": FEATURES
    + CTC.replace("400", "200, passes: 15")
    + "task: events\nevents: {classes: [grave, aigu]}",
    "speaker": FEATURES + SPEAKER,
    "ctc": FEATURES + CTC + "task: asr\ntokens: {kind: words}",
    "ctc_whisper": ENCODER % "whisper" + CTC + "task: asr\ntokens: {kind: words}",
    "speaker_wav2vec2": ENCODER % "wav2vec2" + SPEAKER,
}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    tones.write_recipe_data(folder, train=3, dev=2, test=2)
    tiny_pretrained.whisper(folder / "whisper")
    tiny_pretrained.wav2vec2(folder / "wav2vec2")
    for name, conf in EXPERIMENTS.items():
        run_inline(folder, name, conf, jobs=2)
    return folder


@pytest.fixture(autouse=True)
def in_recipe(recipe):
    with chdir(recipe):
        yield


@pytest.fixture
def elsewhere(recipe, tmp_path, monkeypatch):
    """Copy an experiment's `final/` to a place from which no source can be reached."""

    def copy(name):
        shutil.copytree(recipe / "exp" / name / "final", tmp_path / "final")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sources, "locate", lambda name: pytest.fail(f"looked for {name}"))
        return tmp_path / "final"

    return copy


def features_of(name):
    return open_experiment(Path("exp", name)).features


def clip(recipe):
    return recipe / "corpus/my audio/test1.flac"


def samples_of(path):
    return read_audio("clip", str(path)).mono(0, 16000)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_task_trains_and_is_scored(name):
    assert list(results(Path("exp", name))) == ["dev", "test"]


# As features


def test_archives_hold_the_states_compressed(recipe):
    stored = dict(read_scp(features_of("hybrid") / "test/feats.scp"))["test1"]
    encoder = encoder_files.load(sources.locate("whisper"), layer=1)
    expected = encoder.states(samples_of(clip(recipe)), 59)  # 1.2 s in windows of 25 ms
    np.testing.assert_allclose(stored, expected, atol=0.02 * np.ptp(expected))
    assert b"\0BCM " in (features_of("hybrid") / "test/feats.1.ark").read_bytes()[:20]


def test_kaldi_reads_the_archives(kaldi_bin):
    table = features_of("hybrid") / "test/feats.scp"
    command = [kaldi_bin / "feat-to-dim", f"scp:{table}", "-"]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) == 16


def test_at_10_ms_there_is_a_frame_for_each_of_kaldis(recipe):
    samples, source = samples_of(clip(recipe))[:-70], sources.locate("wav2vec2")
    slow, fast = (
        HiddenStates(source, FeatureSettings(kind="pretrained", source="x", frame_shift=shift))
        for shift in (20, 10)
    )
    assert len(fast(samples)) == len(compute(samples, FeatureSettings())) == 118
    np.testing.assert_array_equal(fast(samples), slow(samples).repeat(2, axis=0))


def test_the_flat_start_finds_the_words_and_final_stands_alone(recipe, elsewhere):
    text = " ".join(read_transcripts(recipe / "data/test/text")["test1"])
    words = Aligner(elsewhere("hybrid")).file(clip(recipe), text).words
    # Random attention spreads a tone over the short pauses beside it, but not over the ends.
    assert all(w.start < middle < w.end for w, middle in zip(words, (0.25, 0.6, 0.95), strict=True))
    np.testing.assert_allclose([words[0].start, words[-1].end], [0.15, 1.05], atol=0.05)
    assert Transcriber("final").transcribe(clip(recipe)) == text.split()
    assert sources.Source.read(Path("final/feature_model")).name == str(recipe / "whisper")


def test_events_are_found_from_audio(recipe, elsewhere):
    said = read_transcripts(recipe / "data/test/text")["test1"]
    found = Detector(elsewhere("events")).detect(clip(recipe))
    assert [event.word for event in found] == [word for word in said if word != "médium"]


@pytest.mark.parametrize("name", ["speaker", "speaker_wav2vec2"])
def test_a_file_gets_the_embedding_of_stage_4(recipe, elsewhere, name):
    stored = dict(read_scp(recipe / "exp" / name / "test/embeddings.scp"))["test1"]
    found = Embedder(elsewhere(name)).embed(clip(recipe))
    np.testing.assert_allclose(found, stored, atol=0.02 * np.abs(stored).max())


def test_features_are_made_again_only_when_the_model_has_changed(tmp_path):
    tones.write_recipe_data(tmp_path, train=2, dev=2, test=2)
    conf, made = FEATURES.replace("whisper", "model") + SPEAKER, []
    for number, seed in enumerate((0, 0, 1)):
        tiny_pretrained.wav2vec2(tmp_path / "model", seed)
        run_inline(tmp_path, f"run{number}", conf)
        [archive] = tmp_path.glob("data/pretrained-*/dev/feats.1.ark")
        made.append((archive.stat().st_mtime_ns, archive.read_bytes()))
    assert made[0] == made[1]
    assert made[1][1] != made[2][1]


@pytest.mark.parametrize(("name", "asks"), [("hybrid", True), ("ctc_whisper", False)])
def test_stage_1_asks_for_a_gpu_only_to_run_a_model(name, asks):
    stage = FeatureStage(open_experiment(Path("exp", name)), Resources(ngpu=1))
    with patch.object(Stage, "_submit") as submit:
        stage.submit(print)
    assert ("--gpu" in submit.call_args.kwargs.get("options", ())) == asks


# As an encoder


def test_a_fine_tuned_model_stands_alone_and_records_its_source(recipe, elsewhere):
    revision = sources.locate("whisper").revision
    hypotheses = read_table(recipe / "exp/ctc_whisper/test/hyp.txt")
    final = elsewhere("ctc_whisper")
    assert Transcriber(final).transcribe(clip(recipe)) == hypotheses["test1"].split()
    assert len(Aligner(final).file(clip(recipe), "grave aigu").words) == 2
    settings = json.loads((final / "model.json").read_text())["config"]["model"]
    assert settings["architecture"]["revision"] == revision
    assert not Path("data").exists()


def learner_of(name, *overrides):
    experiment = open_experiment(Path("exp", name), overrides=overrides)
    task = find_system(experiment.config.task)(experiment).build_task()
    return Learner(task, experiment.config.train, 0, torch.device("cpu"))


@torch.no_grad()
def test_the_untrained_network_gives_the_published_states(recipe):
    model, samples = learner_of("speaker_wav2vec2").model.eval(), samples_of(clip(recipe))
    frames = torch.tensor(samples, dtype=torch.float32).view(1, -1, 160)
    expected = encoder_files.load(sources.locate("wav2vec2")).states(samples, 60)
    np.testing.assert_allclose(model.encode(frames, torch.tensor([120]))[0], expected, atol=1e-5)


def parts_that_moved(recipe, folder, *overrides):
    before = learner_of("ctc_whisper", *overrides).model.state_dict()
    after = fine_tuning.train(Ranks(), recipe, "ctc_whisper", folder, ("train.steps=2", *overrides))
    moved = [name for name in before if (before[name].numpy() != after[name]).any()]
    parts = ("conv1", "embed_positions", "layers.0", "layers.1", "ctc")
    return [part for part in parts if any(part in name for name in moved)]


@pytest.mark.parametrize(
    ("overrides", "moved"),
    [
        (["model.frozen_iterations=2"], ["ctc"]),
        ([], ["conv1", "layers.0", "layers.1", "ctc"]),
        (["model.frozen_iterations=2", "model.frozen_layers=1"], ["layers.1", "ctc"]),
        (["model.frozen_iterations=null", "model.frozen_layers=1"], ["layers.1", "ctc"]),
        (["train.frozen=[encoder.published.model.layers.0]"], ["conv1", "layers.1", "ctc"]),
    ],
)
def test_frozen_weights_do_not_move_even_under_weight_decay(recipe, tmp_path, overrides, moved):
    assert parts_that_moved(recipe, tmp_path, *overrides) == moved


RESUMABLE = ("train.steps=3", "train.checkpoint_steps=1", "model.dropout=0.1")


@pytest.mark.parametrize("end_at", [3, 5])
def test_fine_tuning_resumes_exactly_while_frozen_and_after(recipe, tmp_path, end_at):
    arguments = Ranks(), recipe, "ctc_whisper"
    whole = fine_tuning.train(*arguments, tmp_path / "whole", RESUMABLE)
    with pytest.raises(fine_tuning.Interrupted):
        fine_tuning.train(*arguments, tmp_path / "cut", RESUMABLE, end_at)
    np.testing.assert_equal(fine_tuning.train(*arguments, tmp_path / "cut", RESUMABLE), whole)


@pytest.mark.slow
def test_two_processes_resume_after_a_kill_and_agree_with_one(recipe, tmp_path):
    overrides = ("train.steps=3", "train.checkpoint_steps=1", "train.optimizer=sgd")
    arguments = recipe, "ctc_whisper", tmp_path / "two", overrides
    with workers.started(2, fine_tuning.train, *arguments, 5, True) as (processes, _):
        assert -signal.SIGKILL in workers.wait(processes)
    assert len(history(tmp_path / "two")) == 2
    alone = fine_tuning.train(Ranks(), recipe, "ctc_whisper", tmp_path / "one", overrides)
    for weights in workers.run(2, fine_tuning.train, *arguments):
        for name, expected in alone.items():
            np.testing.assert_allclose(weights[name], expected, atol=1e-4)


# Settings


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ("features: {kind: pretrained}", "needs a source"),
        ("features: {source: a/b}", "source has no effect without the kind pretrained"),
        ("features: {kind: pretrained, source: a/b, num_mel_bins: 80}", "num_mel_bins has no"),
        ("features: {kind: pretrained, source: a/b, sample_rate: 8000}", "sample_rate 16000"),
        ("features: {kind: pretrained, source: a/b, extractor: kaldi}", "use --feats native"),
        ("features: {kind: waveform, frame_shift: 0.1}", "a whole number of samples"),
        ("{task: speaker, features: {kind: pretrained, source: a/b}, vad: {}}", "vad needs"),
        ("model: {name: pretrained, source: a/b}", "a hybrid cannot be trained from a waveform"),
        (
            "{task: asr, model: {name: pretrained, source: a/b}, features: {kind: fbank}}",
            r"features\.kind must be waveform, not fbank",
        ),
        (
            "{task: asr, model: {name: pretrained, source: a/b}, input: {cmvn: speaker}}",
            r"input\.cmvn must be corpus",
        ),
    ],
)
def test_settings_that_cannot_work_are_refused(conf, message):
    with pytest.raises(UserError, match=message):
        make_config(yaml.safe_load(conf), "conf")


def test_a_wrong_encoder_is_refused_before_any_features_are_made(tmp_path, recipe):
    tones.write_recipe_data(tmp_path, train=1, dev=1, test=1)
    wrong = f"model.source={recipe / 'whisper'}", "model.frozen_layers=3"
    with pytest.raises(UserError, match="frozen_layers is 3, but the encoder has 2 layers"):
        run_inline(tmp_path, "wrong", EXPERIMENTS["ctc_whisper"], *wrong)
    assert not list(tmp_path.glob("data/waveform-*/train"))


def test_a_waveform_is_one_column_of_samples_or_frames_that_do_not_overlap():
    samples = np.arange(-200, 250)
    assert compute(samples, FeatureSettings(kind="waveform")).tolist() == samples[:, None].tolist()
    frames = compute(samples, FeatureSettings(kind="waveform", frame_shift=10))
    assert frames.tolist() == [list(range(-200, -40)), list(range(-40, 120))]
