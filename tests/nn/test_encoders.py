import pytest
import torch

from pyspeech.nn.settings import ConvolutionalSettings, FeedForwardSettings

ENCODERS = [
    FeedForwardSettings(layers=2, width=8),
    FeedForwardSettings(layers=1, width=8, activation="relu", subsampling=3),
    ConvolutionalSettings(channels=3, layers=2, width=8, kernel=3),
    ConvolutionalSettings(channels=3, layers=2, width=8, kernel=5, subsampling=2),
    ConvolutionalSettings(channels=3, layers=1, width=8, kernel=3, subsampling=7),
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("settings", ENCODERS)
@pytest.mark.parametrize("features", [2, 13])
def test_padding_does_not_reach_the_output(settings, features):
    encoder = settings.build(features).eval()
    batch, lengths = torch.randn(3, 20, features), torch.tensor([20, 11, 1])
    together = encoder(batch, lengths)
    for row, length in enumerate(lengths.tolist()):
        alone = encoder(batch[row : row + 1, :length], lengths[row : row + 1])[0]
        assert alone.shape == (-(-length // settings.subsampling), encoder.width)
        torch.testing.assert_close(together[row, : len(alone)], alone, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("settings", ENCODERS)
def test_reach_is_the_true_receptive_field(settings):
    encoder = settings.build(13).eval()
    features = torch.randn(1, 100, 13, requires_grad=True)
    encoder(features, torch.tensor([100]))[0, 42 // settings.subsampling].exp().sum().backward()
    seen = features.grad[0].abs().sum(dim=1).nonzero().flatten()
    assert (seen.min(), seen.max()) == (42 - encoder.reach, 42 + encoder.reach)
