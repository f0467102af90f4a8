import pytest
import torch
from pydantic import TypeAdapter, ValidationError

from pyspeech.nn.speaker.settings import SPEAKER_ENCODERS, AnySpeakerEncoder

SMALL = {
    "xvector": {"width": 8, "last_width": 12},
    "rescnn": {"channels": [3, 4, 5], "blocks": 1, "squeeze_excitation": True},
    "lstm": {"layers": 2, "width": 8, "projection": 6},
    "ecapa": {"width": 16, "branches": 4, "last_width": 12},
}
read = TypeAdapter(AnySpeakerEncoder).validate_python


@pytest.mark.parametrize("name", SPEAKER_ENCODERS)
@pytest.mark.parametrize("subsampling", [1, 4])
def test_an_utterance_is_encoded_alike_alone_and_among_longer_ones(name, subsampling):
    torch.manual_seed(0)
    encoder = read({"name": name, "subsampling": subsampling, **SMALL[name]}).build(13).eval()
    for parameter in encoder.parameters():  # Residual blocks begin switched off.
        parameter.data += 0.1 * torch.randn_like(parameter)
    features, lengths = torch.randn(3, 30, 13), [30, 13, 1]
    for hidden, inputs, n in zip(
        encoder(features, torch.tensor(lengths)), features, lengths, strict=True
    ):
        [alone] = encoder(inputs[None, :n], torch.tensor([n]))
        assert alone.shape == (-(-n // subsampling), encoder.width)
        assert encoder.output_lengths(torch.tensor([n])).tolist() == [len(alone)]
        torch.testing.assert_close(hidden[: len(alone)], alone, atol=1e-4, rtol=1e-4)


def test_the_default_xvector_has_the_published_layers():
    encoder = read({}).build(24)
    shapes = [tuple(weight.shape) for weight in encoder.parameters() if weight.ndim == 2]
    assert shapes == [(512, 120), (512, 1536), (512, 1536), (512, 512), (1500, 512)]
    assert encoder.reach == 7


def test_the_default_residual_network_has_deep_speakers_stages():
    with torch.device("meta"):
        encoder = read({"name": "rescnn"}).build(64)
    entries = [stage["entry"].filters for stage in encoder.stages]
    assert [(c.out_channels, c.kernel_size, c.stride) for c in entries] == [
        (channels, (5, 5), (2, 2)) for channels in (64, 128, 256, 512)
    ]
    assert encoder.width == 2048


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"name": "rescnn", "subsampling": 3}, r"one of \[1, 2, 4, 8, 16\]"),
        ({"name": "ecapa", "width": 100}, "multiple of branches"),
        ({"name": "xvectors"}, "did you mean xvector"),
    ],
)
def test_sizes_that_do_not_fit_are_refused(values, message):
    with pytest.raises(ValidationError, match=message):
        read(values)
