"""A stream's blocks of output are those of the whole audio, and see no further than they say."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from pyspeech.data.inputs import network_input
from pyspeech.experiment.registry import make_config
from pyspeech.features import native
from pyspeech.features.audio import Audio
from pyspeech.inference.streaming.pipeline import Pipeline, StreamingModel
from pyspeech.tasks.base.ctc.model import CtcModel

CONVOLUTIONS = {"name": "convolutional", "channels": 2, "layers": 2, "width": 8, "kernel": 5}
BLOCKS = {"name": "conformer", "channels": 2, "layers": 2, "width": 8, "heads": 2, "kernel": 3}
CASES = {
    "causal": {"model": {**CONVOLUTIONS, "subsampling": 4, "look_ahead": 0}},
    "looking ahead": {"model": {**CONVOLUTIONS, "subsampling": 3, "look_ahead": 3}},
    "centred": {"model": {**CONVOLUTIONS, "subsampling": 4, "second_channels": 2}},
    "chunked": {"model": {**BLOCKS, "subsampling": 2, "chunk": 5, "left_chunks": 1}},
    "stacked": {
        "model": {"name": "tdnn", "width": 8, "subsampling": 2, "contexts": [[-2, 1], [-1, 2]]},
        "input": {"stack": 3, "skip": 2, "deltas": 1},
    },
    "spliced": {
        "model": {"name": "feedforward", "layers": 1, "width": 8},
        "input": {"cmvn": "corpus", "splice": 3, "deltas": 2},
        "features": {"snip_edges": False},
    },
}


def build(case):
    features = {"num_mel_bins": 12, "sample_rate": 8000, **case.get("features", {})}
    inputs = {"cmvn": "running", **case.get("input", {})}
    config = make_config({**case, "task": "asr", "features": features, "input": inputs}, "conf")
    torch.manual_seed(0)
    network = CtcModel(config.model, 12 * config.input.copies, 5).eval()
    for parameter in network.parameters():  # Some residual blocks begin switched off.
        parameter.data += 0.2 * torch.randn_like(parameter)
    return StreamingModel(
        config.features,
        config.input,
        config.model.receptive_field(),
        network.runner(),
        config.model.subsampling * config.input.skip,
        np.full(12, 12.0) if config.input.cmvn == "running" else None,
        np.zeros(12, np.float32),
    )


def noise(samples, seed=0):
    loudness = 1000 + 950 * np.sin(np.arange(samples) / 500)
    return (loudness * np.random.default_rng(seed).normal(size=samples)).astype(np.int16)


def whole(model, samples):
    features = native.compute(samples, model.features)
    inputs = network_input(features, model.input, model.speech_mean)
    [(_, outputs)] = model.runner.run([("", inputs)])
    return outputs["log_probs"]


def streamed(model, pieces, rate=8000):
    pipeline = Pipeline(model, rate)
    blocks = [*(block for piece in pieces for block in pipeline.push(piece)), *pipeline.flush()]
    return np.concatenate([block.outputs["log_probs"] for block in blocks])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("length", [300, 7680, 20_011])
def test_a_stream_gives_the_whole_audios_output_however_it_is_cut(case, length):
    model, samples = build(CASES[case]), noise(length)
    found = streamed(model, [samples])
    assert_allclose(found, whole(model, samples), atol=2e-4, strict=True)
    cuts = np.sort(np.random.default_rng(1).integers(0, length, 40))
    assert np.array_equal(streamed(model, np.split(samples, cuts)), found)


@pytest.mark.parametrize("rate", [4000, 11_025, 44_100, 48_000])
def test_a_stream_is_resampled_as_a_file_is(rate):
    model, samples = build(CASES["causal"]), noise(rate + 17)
    expected = whole(model, Audio(samples[:, None], rate).mono(0, 8000))
    assert_allclose(streamed(model, np.array_split(samples, 23), rate), expected, atol=2e-4)


@pytest.mark.parametrize("case", CASES)
def test_no_output_depends_on_audio_beyond_the_look_ahead(case):
    model, samples = build(CASES[case]), noise(16_000)
    seconds, furthest = model.frames_per_output * model.shift, 0
    for cut in range(8000, 9000, 70):
        changed = np.concatenate([samples[:cut], noise(16_000 - cut, seed=1)])
        differs = np.abs(whole(model, changed) - whole(model, samples)).max(axis=1) > 1e-6
        furthest = max(furthest, cut / 8000 - (differs.argmax() + 1) * seconds)
    assert model.look_ahead - 0.035 < furthest <= model.look_ahead
