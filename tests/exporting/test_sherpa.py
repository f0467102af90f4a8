"""The real sherpa-onnx, through its public interface, gives our words and our embeddings."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml

import tones
import without_torch
from inline import run_inline
from pyspeech import cli
from pyspeech.api.models import Embedder, Transcriber
from pyspeech.experiment.registry import make_config
from pyspeech.exporting.sherpa_input import mismatches
from pyspeech.kaldi.datadir import DataDir

CONF = Path(__file__).parents[2] / "egs/custom/conf"
FEATURES = "features.snip_edges=false", "features.high_freq=-400"
ENCODER = 'model={"name": "convolutional", "subsampling": 4, "width": 24, "layers": 2, "kernel": 7}'
RECOGNISER = *FEATURES, "features.mel_floor=128", ENCODER, "train.passes=10"
SPEAKER = """
task: speaker
features: {num_mel_bins: 80, sample_rate: 16000}
vad: null
input: {cmvn: utterance}
crops: {shortest: 40, longest: 60}
groups: {speakers: 4, utterances: 2}
model: {name: xvector, width: 8, last_width: 8, contexts: [[-1, 0, 1]]}
embedding_size: 6
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 1}
schedule: {max_iterations: 1}
"""
# It ends the process on many errors, so it gets one of its own.
SHERPA = """
import json, sherpa_onnx, soundfile
kind, folder, *files = sys.argv[1:]
def accept(stream, path):
    samples, rate = soundfile.read(path, dtype="float32")
    stream.accept_waveform(rate, samples)
    return stream
if kind == "speaker":
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=f"{folder}/model.onnx")
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    streams = [accept(extractor.create_stream(), path) for path in files]
    for stream in streams:
        stream.input_finished()
    print(json.dumps([list(extractor.compute(stream)) for stream in streams]))
else:
    options = {"tokens": f"{folder}/tokens.txt", "sample_rate": 8000, "feature_dim": 12}
    if kind == "ctc":
        model = sherpa_onnx.OfflineRecognizer.from_zipformer_ctc(f"{folder}/model.onnx", **options)
    else:
        parts = (f"{folder}/{part}.onnx" for part in ("encoder", "decoder", "joiner"))
        model = sherpa_onnx.OfflineRecognizer.from_transducer(*parts, **options)
    streams = [accept(model.create_stream(), path) for path in files]
    model.decode_streams(streams)
    print(json.dumps([stream.result.text.split() for stream in streams]))
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sherpa")
    tones.write_recipe_data(folder, train=8, dev=2, test=2)
    return folder


def through_sherpa(kind, model, files, folder, *options):
    assert cli.main(["export", str(model), str(folder), "--format", "sherpa-onnx", *options]) == 0
    return json.loads(without_torch.run(SHERPA, kind, folder, *files))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("ctc", ()), ("transducer", ("transducer.width=24", "loss.ctc_weight=0.3"))],
)
def test_it_gives_our_words(recipe, kind, settings, tmp_path):
    model = run_inline(recipe, kind, tones.CTC, *RECOGNISER, *settings)
    test, ours = DataDir.read(recipe / "data/test"), Transcriber(model)
    expected = [ours.transcribe(path) for path in test.wav.values()]
    assert expected == [words.split() for words in test.text.values()]
    assert through_sherpa(kind, model, test.wav.values(), tmp_path / "plain") == expected
    assert through_sherpa(kind, model, test.wav.values(), tmp_path / "small", "--int8") == expected


def test_it_gives_our_embeddings(recipe, tmp_path):
    model, random = run_inline(recipe, "speaker", SPEAKER, *FEATURES), np.random.default_rng(0)
    files = [tmp_path / f"{samples}.wav" for samples in (9000, 20_123)]
    for path in files:
        time = np.arange(int(path.stem))
        soundfile.write(path, 0.1 * np.sin(time / 900) * random.normal(size=len(time)), 16_000)
    expected = np.array([Embedder(model).embed(path) for path in files])
    found = through_sherpa("speaker", model, files, tmp_path / "exported")
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["ctc", "transducer", "xvector"])
def test_the_shipped_configurations_have_its_features(name):
    values = yaml.safe_load((CONF / f"{name}_sherpa.yaml").read_text())
    values["features"]["sample_rate"] = values["features"].get("sample_rate") or 16_000
    assert list(mismatches(make_config(values, name))) == []
