"""The task `whisper` through every stage, from a tiny model with random weights."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
import transformers
import yaml

import tiny_pretrained
import whisper_training
import workers
from inline import run_inline
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.errors import UserError
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.inference.transcriber import Transcriber
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.tasks.whisper.scoring import NormalisedScorer
from pyspeech.tasks.whisper.system import WhisperSystem
from recipes import history, results
from tones import write_recipe_data

CONF = """
task: whisper
model: {source: published, language: fr, padding_states: 8}
augment: {time_masks: 1, max_mask_frames: 3}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 4, steps: 50, clip_norm: 1}
schedule: {metric: loss, max_iterations: 2, batch_growth: 0, data_fraction_angle: 0}
"""
SHORT = ("train.steps=3",)


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    write_recipe_data(folder, train=2, dev=1, test=1)
    tiny_pretrained.whisper(folder / "published", max_target_positions=32)
    return folder


@pytest.fixture(scope="module")
def tuned(recipe):
    return run_inline(recipe, "tuned", CONF, jobs=2)


def weights(folder):
    return transformers.WhisperForConditionalGeneration.from_pretrained(folder).state_dict()


def changed(recipe, experiment):
    before, after = weights(recipe / "published"), weights(experiment / "final/transformers")
    assert before.keys() == after.keys()
    return {name for name in before if not torch.equal(before[name], after[name])}


def transcribed(model, recipe, **options):
    found = Transcriber(model, **options).directory(recipe / "data/test", align=False)
    return {each.utterance.key: each.text.split() for each in found}


def test_it_learns_and_the_results_show_the_published_model_too(recipe, tuned):
    first, *_, last = (record["cv_figures"] for record in history(tuned))
    dev = results(tuned)["dev"]
    assert last["loss"] < first["loss"] / 3
    assert dev["cer"] < dev["published_cer"]
    assert [dev["published_wer"], dev["published_cer"]] == pytest.approx(
        [first["wer"], first["cer"]]
    )
    assert "as published:\n%WER" in (tuned / "results.txt").read_text()
    assert "Before and after fine-tuning" in (tuned / "report.html").read_text()
    assert "model.encoder.embed_positions.weight" not in changed(recipe, tuned)


def test_final_works_alone_and_gives_the_words_of_stage_4(recipe, tuned, tmp_path):
    final = shutil.copytree(tuned / "final", tmp_path / "final")
    record = json.loads((final / "model.json").read_text())
    record["config"]["model"]["source"] = str(tmp_path / "gone")
    (final / "model.json").write_text(json.dumps(record))
    assert transcribed(final, recipe) == read_transcripts(tuned / "test/hyp.txt")
    assert json.loads((final / "whisper.json").read_text())["revision"]


def test_transformers_loads_the_result_and_knows_its_language(recipe, tuned):
    folder, audio = tuned / "final/transformers", recipe / "16k.wav"
    samples = np.sin(np.arange(16000) * 0.4) * (np.arange(16000) % 8000 < 3000) / 4
    soundfile.write(audio, samples, 16000)
    pipeline = transformers.pipeline("automatic-speech-recognition", str(folder), device="cpu")
    text = pipeline(samples.astype("f"), generate_kwargs={"num_beams": 1})["text"]
    assert pipeline.model.generation_config.language == "fr"
    assert text.split() == Transcriber(folder).transcribe(audio) != []


def test_training_that_only_harms_hands_back_the_published_model(recipe):
    harmful = (
        "train.learning_rate=5",
        "schedule.keep_rate_iterations=1",
        "schedule.max_iterations=1",
    )
    experiment = run_inline(recipe, "harmed", CONF, *SHORT, *harmful)
    assert not history(experiment)[1]["accepted"] and not changed(recipe, experiment)
    hypotheses = read_transcripts(experiment / "test/hyp.txt")
    assert hypotheses == read_transcripts(experiment / "test/published.txt")
    assert hypotheses == transcribed(recipe / "published", recipe, language="fr")


def test_lora_saves_only_its_updates_and_merges_them_at_the_end(recipe):
    experiment = run_inline(recipe, "lora", CONF, "train.steps=5", "model.lora={rank: 2}")
    layers = {name.split(".", 4)[-1] for name in changed(recipe, experiment)}
    assert {"fc1.weight", "encoder_attn.v_proj.weight"} <= layers
    assert all(name.endswith(("_proj.weight", "fc1.weight", "fc2.weight")) for name in layers)
    for path in (experiment / "checkpoints").glob("*.pt"):
        assert all(".lora_" in name for name in torch.load(path)["model"])
    best = min(history(experiment), key=lambda record: record["cv"])
    assert results(experiment)["dev"]["cer"] == pytest.approx(best["cv_figures"]["cer"])


@pytest.mark.parametrize("lora", ["null", "{rank: 2}"])
def test_a_stopped_run_resumes_to_the_same_weights(tuned, tmp_path, lora):
    def train(name, **options):
        settings = (*SHORT, f"model.lora={lora}")
        return whisper_training.train(Ranks(), tuned, tmp_path / name, settings, **options)

    unbroken, metrics = train("unbroken")
    assert train("stopped", stop_after=5) is None
    resumed, resumed_metrics = train("stopped")
    assert np.array_equal(resumed, unbroken) and resumed_metrics == metrics


@pytest.mark.slow
def test_two_processes_learn_what_one_does(tuned, tmp_path):
    settings = (*SHORT, "train.optimizer=sgd")
    alone, metrics = whisper_training.train(Ranks(), tuned, tmp_path / "1", settings)
    assert metrics[-1]["loss"] < metrics[0]["loss"]
    for found, theirs in workers.run(2, whisper_training.train, tuned, tmp_path / "2", settings):
        np.testing.assert_allclose(found, alone, atol=1e-4)
        assert theirs[-1]["loss"] == pytest.approx(metrics[-1]["loss"], rel=1e-4)


def test_transcripts_that_do_not_fit_are_refused(recipe):
    tiny_pretrained.whisper(recipe / "narrow", max_target_positions=8)
    with pytest.raises(UserError, match=r"no utterance of train .* tokens are over Whisper's 4"):
        run_inline(recipe, "narrow", CONF, "model.source=narrow")


def test_a_wrong_language_or_model_is_refused_before_any_stage(recipe, tmp_path):
    def check(**model):
        config = make_config({"task": "whisper", "model": model}, "conf", recipe)
        WhisperSystem(Experiment(tmp_path, config, tmp_path / "data")).check()

    with pytest.raises(UserError, match=r"has no language french; give one of: af .* fr "):
        check(source="published", language="french")
    with pytest.raises(UserError, match="of the type wav2vec2; give a Whisper model"):
        check(source=str(tiny_pretrained.wav2vec2(tmp_path / "ctc")))
    check(source="published", **yaml.safe_load("language: no"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": {"sample_rate": 8000}}, "features.sample_rate must be 16000"),
        ({"features": {"kind": "fbank"}}, "features.kind must be waveform"),
        ({"train": {"init_from": "exp/other"}}, "as model.source"),
        ({"augment": {"colouring": 0.1}}, "masks only"),
    ],
)
def test_settings_that_whisper_cannot_use_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        make_config({"task": "whisper", **settings}, "conf")


def test_case_punctuation_and_numbers_are_scored_alike(saved):
    def words(text, **settings):
        config = make_config({"task": "whisper", **settings}, "conf")
        return NormalisedScorer(config).words(text.split())

    assert words("“Don’t,” he said: 21.") == words("DON'T HE SAID TWENTY ONE")
    assert words("Mr. Um, yes", score={"map": saved("MR MISTER\nUM\n")}) == ["mister", "yes"]
    assert words("Ae, 3!", model={"language": "haw"})[0] == "ae"
