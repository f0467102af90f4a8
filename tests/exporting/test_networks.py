"""Every built-in network exports, and one that would export wrongly is refused."""

import numpy as np
import pytest
import torch

from pyspeech.experiment.registry import make_config
from pyspeech.exporting import networks, tracing
from pyspeech.exporting.tracing import CannotExport
from pyspeech.inference.onnx_session import OnnxSession
from pyspeech.inference.runner import Runner
from pyspeech.nn.encoders.settings import ENCODERS, FeedForwardSettings
from pyspeech.nn.speaker.pooling import POOLINGS
from pyspeech.nn.speaker.settings import SPEAKER_ENCODERS
from pyspeech.tasks.base.ctc.model import CtcModel
from pyspeech.tasks.hybrid.model import AcousticModel
from pyspeech.tasks.speaker.model import SpeakerModel

BLOCKS = {"channels": 2, "layers": 1, "width": 8, "heads": 2, "inner_width": 8}
CONVOLUTIONS = {"channels": 2, "layers": 2, "width": 8, "kernel": 5}
RECOGNISERS = [
    {"name": "feedforward", "layers": 1, "width": 8},
    {"name": "tdnn", "width": 8, "contexts": [[-2, 0, 1], [-1, 0, 3]]},
    {"name": "convolutional", **CONVOLUTIONS, "second_channels": 2},
    {"name": "convolutional", **CONVOLUTIONS, "look_ahead": 1},
    {"name": "blstm", "layers": 1, "width": 6, "projection": 4},
    {"name": "bgru", "layers": 1, "width": 6},
    {"name": "deepspeech2", "channels": 2, "layers": 1, "width": 6},
    {"name": "transformer", **BLOCKS},
    {"name": "conformer", **BLOCKS},
    {"name": "conformer", **BLOCKS, "chunk": 4, "left_chunks": 1},
]
XVECTOR = {"name": "xvector", "width": 8, "last_width": 8, "contexts": [[-1, 0, 1]]}
SPEAKERS = [
    {"model": {"name": "rescnn", "channels": [2, 3], "blocks": 1, "squeeze_excitation": True}},
    {"model": {"name": "lstm", "layers": 1, "width": 8, "projection": 6}},
    {"model": {"name": "ecapa", "width": 8, "branches": 2, "last_width": 8, "dilations": [2]}},
    {"model": XVECTOR, "windows": {"length": 40, "shift": 25}, "input_statistics": 2},
    *({"model": XVECTOR, "pooling": {"name": name}} for name in POOLINGS),
]


def write(model, path, int8=False):
    return networks.as_session(networks.Trained(model, model)).write(path, int8)


def assert_exports(model, path):
    """Also on lengths that the export's own check does not try."""
    for parameter in model.parameters():  # Some residual blocks begin switched off.
        parameter.data += 0.1 * torch.randn_like(parameter)
    write(model, path)
    random = np.random.default_rng(0)
    inputs = [(n, random.normal(size=(n, 12)).astype(np.float32)) for n in (3, 41, 44, 45, 130)]
    found = dict(Runner(OnnxSession(path)).run(inputs))
    for frames, expected in model.runner().run(inputs):
        assert found[frames].keys() == expected.keys()
        for name, values in expected.items():
            np.testing.assert_allclose(found[frames][name], values, atol=1e-4, strict=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_lists_hold_every_encoder():
    assert {each["name"] for each in RECOGNISERS} == set(ENCODERS)
    assert {each["model"]["name"] for each in SPEAKERS} == set(SPEAKER_ENCODERS)


@pytest.mark.parametrize("encoder", RECOGNISERS, ids=lambda each: each["name"])
def test_each_encoder_gives_torchs_output(encoder, tmp_path):
    settings = make_config({"task": "asr", "model": {**encoder, "subsampling": 4}}, "conf").model
    assert_exports(AcousticModel(settings, 12, 5, 2), tmp_path / "model.onnx")


@pytest.mark.parametrize("values", SPEAKERS)
def test_each_speaker_network_gives_torchs_output(values, tmp_path):
    values = {**values, "model": {**values["model"], "subsampling": 2}, "embedding_size": 6}
    config = make_config({"task": "speaker", **values}, "conf")
    assert_exports(SpeakerModel(config, 12, 3), tmp_path / "model.onnx")


def with_forward(forward, output_lengths=None):
    model = CtcModel(FeedForwardSettings(layers=1, width=12), 12, 5)
    model.encoder.forward = forward
    model.encoder.output_lengths = output_lengths or model.encoder.output_lengths
    return model


@pytest.mark.parametrize(
    ("forward", "lengths", "reason"),
    [
        (lambda x, _: x if x.shape[1] < 1000 else -x, None, r"\(1, 1501, 12\).* wrong by"),
        (lambda x, _: x[:, : int(x.shape[1])], None, "the wrong shape"),
        (lambda x, _: x.reshape(len(x), int(x.shape[1]), 12), None, "fails: .*Reshape"),
        (lambda x, _: x, lambda n: n.clamp(max=int(n.max())), "the wrong lengths"),
        (lambda x, _: x.cummax(1)[0], None, "torch cannot write .*cummax"),
    ],
)
def test_a_network_that_exports_wrongly_is_refused(forward, lengths, reason, tmp_path, capfd):
    with pytest.raises(CannotExport, match=reason):
        write(with_forward(forward, lengths), tmp_path / "model.onnx")
    assert capfd.readouterr() == ("", "")


def test_int8_is_a_third_of_the_size_and_nearly_the_same(tmp_path):
    model = CtcModel(FeedForwardSettings(layers=3, width=256), 12, 5)
    exact, rounded = (write(model, tmp_path / str(int8), int8) for int8 in (False, True))
    assert exact < 1e-5 < rounded < 0.05
    assert (tmp_path / "True").stat().st_size < (tmp_path / "False").stat().st_size / 3


def test_a_network_that_int8_ruins_is_refused(tmp_path):
    # One huge input, which no weight reads, leaves no steps for the others.
    model = with_forward(lambda x, _: x * torch.tensor([1e5] + [10.0] * 11))
    model.ctc.weight.data[:, 0] = 0
    write(model, tmp_path / "model.onnx")
    with pytest.raises(CannotExport, match="without --int8"):
        write(model, tmp_path / "model.onnx", int8=True)


def test_weights_too_large_for_a_file_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tracing, "MAX_BYTES", 100)
    with pytest.raises(CannotExport, match="an ONNX file holds"):
        write(with_forward(lambda x, _: x), tmp_path / "model.onnx")
