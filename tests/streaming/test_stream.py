"""Partial and final words from samples."""

import gc
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from inline import run_inline
from pyspeech.api import UserError
from pyspeech.api.models import Transcriber
from pyspeech.data.inputs import FeatureSet
from pyspeech.data.settings import InputSettings
from pyspeech.experiment.registry import make_config, open_experiment
from tone_models import TIMES
from tones import CTC

NAMES = ["hybrid", "ctc", "transducer"]


def results_of(model, pieces, **options):
    stream = model.stream(**options)
    return [*(result for piece in pieces for result in stream.accept(piece)), *stream.finish()]


def finals(results):
    return [result.words for result in results if result.is_final]


@pytest.mark.parametrize("name", [*NAMES, *(f"{name}.onnx" for name in NAMES)])
def test_each_utterance_has_partial_words_and_then_final_ones(trained, talk, name):
    (samples, text), model = talk, Transcriber(trained(name))
    results = results_of(model, [samples])
    assert finals(results) == text
    for number, words in enumerate(text):
        *partial, final = [each for each in results if each.key == f"stream-{number + 1:06}"]
        assert partial[0].heard < 3 * number + TIMES[1, 1] and partial[-1].words == words
        assert final.heard < 3 * number + TIMES[2, 1] + 1.3
        times = [(word.start, word.end) for word in final.transcript.words]
        assert_allclose(times, TIMES + 3 * number, atol=0.12)

    data = samples.astype("<i2").tobytes()
    cuts = [0, *np.sort(np.random.default_rng(0).integers(0, len(data), 300)), len(data)]
    assert results_of(model, map(data.__getitem__, map(slice, cuts, cuts[1:]))) == results
    assert results_of(model, np.array_split(samples[:, None] / 32768, 7)) == results


@pytest.mark.parametrize("name", NAMES)
def test_a_file_gives_the_same_words_as_a_stream(trained, talk, name, tmp_path):
    soundfile.write(tmp_path / "talk.wav", talk[0], 8000)
    found = Transcriber(trained(name)).transcribe(tmp_path / "talk.wav")
    assert found == [word for words in talk[1] for word in words]


def test_the_pause_decides_where_utterances_end(trained, talk):
    (samples, text), model = talk, Transcriber(trained("hybrid"))
    assert finals(results_of(model, [samples], pause=3)) == [sum(text, ())]


@pytest.mark.parametrize("name", NAMES)
def test_silence_gives_nothing_and_a_muted_microphone_ends_an_utterance(trained, talk, name):
    (samples, text), model = talk, Transcriber(trained(name))
    stream, zeros = model.stream(), np.zeros(25 * 8000, np.int16)
    assert finals([*stream.accept(samples[:9600]), *stream.accept(zeros[:16_000])]) == text[:1]
    assert stream.accept(zeros) == stream.finish() == results_of(model, [zeros]) == []
    assert results_of(model, []) == results_of(model, [b"\1", samples[:100]]) == []


def test_streams_of_one_model_do_not_disturb_each_other(trained, talk):
    (samples, text), model = talk, Transcriber(trained("hybrid"))
    streams, found = (model.stream(key="a"), model.stream(key="b")), ([], [])
    for start in range(0, len(samples), 800):
        for stream, results, offset in zip(streams, found, (0, 24_000), strict=True):
            results += stream.accept(samples[offset + start : offset + start + 800])
    assert finals(found[0] + streams[0].finish()) == text
    assert finals(found[1] + streams[1].finish()) == text[1:]


def test_speech_without_a_pause_is_cut_and_memory_stays_level(trained, talk):
    samples, model = talk[0], Transcriber(trained("ctc.onnx"))
    stream, minute = model.stream(pause=10, align=False), np.tile(samples[:9600], 50)
    results = stream.accept(minute)
    lengths = [each.transcript.utterance for each in results if each.is_final]
    assert len(lengths) == 2 and all(20 <= each.end - each.start <= 31 for each in lengths)
    tracemalloc.start()
    for second in np.split(minute, 60):
        stream.accept(second)
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 250_000  # That minute's samples take 960 kB, and its features 312 kB.


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros((100, 2), np.int16), "one channel"),
        (np.zeros(100, np.int32), "int16 samples, or floats"),
        (np.full(100, 3000.0), "within ±1"),
        (np.full(100, np.nan), "within ±1"),
    ],
)
def test_samples_of_another_kind_are_refused(trained, samples, message):
    with pytest.raises(UserError, match=message):
        Transcriber(trained("ctc")).stream().accept(samples)


def test_a_finished_stream_and_impossible_options_are_refused(trained):
    model = Transcriber(trained("ctc"))
    (stream := model.stream()).finish()
    with pytest.raises(UserError, match="has finished"):
        stream.accept(b"")
    for options in ({"rate": 0}, {"rate": 44_101}, {"pause": 0}, {"pause": np.nan}):
        with pytest.raises(UserError, match="must be"):
            model.stream(**options)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ((), "input.cmvn is speaker"),
        (('model={"name": "blstm", "layers": 1, "width": 4}',), "blstm, reads a whole utterance"),
    ],
)
def test_a_model_that_cannot_stream_says_why(streaming_recipe, settings, reason, tmp_path):
    settings = (*settings, "train.passes=1", "schedule.max_iterations=1")
    model = run_inline(streaming_recipe, tmp_path.name, CTC, *settings)
    with pytest.raises(UserError, match=f"cannot stream: .*{reason}"):
        Transcriber(model).stream()


@pytest.mark.parametrize(
    "values", [{"task": "events", "events": {"classes": ["a"]}}, {"features": {"kind": "mfcc"}}]
)
def test_running_normalisation_is_for_recognisers_on_filterbanks(values):
    with pytest.raises(UserError, match="running is for the tasks hybrid and asr"):
        make_config({"task": "asr", "input": {"cmvn": "running"}, **values}, "conf")


def test_a_set_is_decoded_without_the_training_features(trained, streaming_recipe, tmp_path):
    """As `run.sh --decode` does."""
    model = trained("ctc")
    features = streaming_recipe / open_experiment(model).features
    shutil.copytree(features / "test", tmp_path / "test")
    settings = InputSettings(cmvn="running")
    alone = FeatureSet(tmp_path / "test", settings, model / "final")
    key = next(iter(alone.frames))
    np.testing.assert_array_equal(
        alone.read(key), FeatureSet(features / "test", settings).read(key)
    )


def test_a_rate_below_the_models_gets_a_warning(trained, caplog):
    Transcriber(trained("ctc")).stream(rate=4000)
    assert "so expect errors" in caplog.text
