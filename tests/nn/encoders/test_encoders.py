import pytest
import torch
import torch.nn.functional as F
from pydantic import TypeAdapter, ValidationError
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from pyspeech.nn.encoders.recurrent import Bidirectional
from pyspeech.nn.encoders.settings import ENCODERS, AnyEncoder
from pyspeech.nn.layers import length_mask
from pyspeech.search import ctc_search

SMALL = {
    "feedforward": {"layers": 2},
    "tdnn": {"contexts": [[-2, 0, 1, 2], [-3, 3], [0]]},
    "convolutional": {"layers": 2, "channels": 3, "kernel": 3},
    "blstm": {"layers": 2, "projection": 12},
    "bgru": {"layers": 2},
    "deepspeech2": {"layers": 1, "channels": 3},
    "transformer": {"layers": 2, "channels": 3, "heads": 2, "inner_width": 16},
    "conformer": {"layers": 2, "channels": 3, "heads": 2, "inner_width": 16, "kernel": 5},
}
BOUNDED = ["feedforward", "tdnn", "convolutional"]
READER = TypeAdapter(AnyEncoder)


def small(name, **changes):
    return READER.validate_python({"name": name, "width": 16} | SMALL[name] | changes)


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize(("features", "subsampling"), [(13, 1), (2, 2), (13, 3), (13, 7)])
def test_padding_does_not_reach_the_output(name, features, subsampling):
    encoder = small(name, subsampling=subsampling).build(features).eval()
    batch, lengths = torch.randn(3, 20, features), torch.tensor([20, 11, 1])
    together = encoder(batch, lengths)
    for row, length in enumerate(lengths.tolist()):
        alone = encoder(batch[row : row + 1, :length], lengths[row : row + 1])[0]
        assert alone.shape == (-(-length // subsampling), encoder.width)
        assert encoder.output_lengths(torch.tensor([length])).tolist() == [len(alone)]
        torch.testing.assert_close(together[row, : len(alone)], alone, atol=1e-5, rtol=1e-4)


def frames_seen(encoder, output_frame, frames):
    features = torch.randn(1, frames, 13, requires_grad=True)
    encoder(features, torch.tensor([frames]))[0, output_frame].exp().sum().backward()
    seen = features.grad[0].abs().sum(dim=1).nonzero()
    return seen.min(), seen.max()


@pytest.mark.parametrize("name", BOUNDED)
@pytest.mark.parametrize("subsampling", [1, 2, 7])
def test_reach_is_the_true_receptive_field(name, subsampling):
    encoder = small(name, subsampling=subsampling).build(13)
    assert frames_seen(encoder, 42 // subsampling, 100) == (42 - encoder.reach, 42 + encoder.reach)


@pytest.mark.parametrize("name", [name for name in ENCODERS if name not in BOUNDED])
def test_an_unbounded_encoder_sees_the_whole_utterance(name):
    encoder = small(name).build(13)
    assert encoder.reach is None
    assert frames_seen(encoder, 20, 40) == (0, 39)


def test_an_untrained_conformer_passes_its_input_on():
    encoder = small("conformer").build(13).eval()
    batch = torch.randn(1, 20, 13), torch.tensor([20])
    heard = F.layer_norm(encoder.front_end(*batch)[0], [16])
    assert F.cosine_similarity(encoder(*batch), heard, dim=-1).min() > 0.98


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_overfits_a_few_utterances(name):
    transcripts = [[1, 2, 3], [3, 3], [2, 1]]
    features, lengths = torch.randn(3, 14, 13), torch.tensor([14, 11, 8])
    frames = (lengths + 1) // 2
    targets, counts = torch.tensor([1, 2, 3, 3, 3, 2, 1]), torch.tensor([3, 2, 2])
    encoder = small(name, subsampling=2).build(13)
    output = nn.Linear(encoder.width, 4)
    optimiser = torch.optim.Adam([*encoder.parameters(), *output.parameters()], 0.02)
    for _ in range(200):
        log_probs = output(encoder(features, lengths)).log_softmax(dim=-1)
        loss = F.ctc_loss(log_probs.transpose(0, 1), targets, frames, counts)
        if loss < 0.03:
            break
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    rows = zip(log_probs.detach().numpy(), frames, strict=True)
    assert [ctc_search.greedy(row[:length]).symbols for row, length in rows] == transcripts
    assert all(weight.grad is not None for weight in encoder.parameters())


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize(("dropout", "training"), [(0.5, True), (0.5, False), (0.0, True)])
def test_dropout_acts_in_training_only(name, dropout, training):
    encoder = small(name, dropout=dropout).build(13).train(training)
    batch = torch.randn(1, 9, 13), torch.tensor([9])
    assert torch.equal(encoder(*batch), encoder(*batch)) != bool(dropout and training)


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_never_waits_for_its_device(name):
    # Tensors on the meta device hold no values, so reading one on the host is an error.
    encoder = small(name, subsampling=2).build(13).to("meta")
    hidden = encoder(torch.empty(2, 5, 13, device="meta"), torch.tensor([5, 3], device="meta"))
    assert hidden.shape == (2, 3, encoder.width)


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_a_bidirectional_layer_equals_the_packed_one(cell):
    ours, packed = Bidirectional(5, 4, cell), cell(5, 4, batch_first=True, bidirectional=True)
    reverse = {f"{name}_reverse": value for name, value in ours.backwards.state_dict().items()}
    packed.load_state_dict(ours.forwards.state_dict() | reverse)
    features, lengths = torch.randn(3, 9, 5), torch.tensor([9, 4, 1])
    output, _ = packed(pack_padded_sequence(features, lengths, batch_first=True))
    expected, _ = pad_packed_sequence(output, batch_first=True)
    real = length_mask(lengths, 9)
    torch.testing.assert_close(ours(features, real)[real], expected[real])


def test_a_projection_sets_the_width():
    assert small("blstm", projection=None).build(13).width == 32
    assert small("blstm", projection=5).build(13).width == 5


def test_the_transformer_tells_identical_frames_apart():
    hidden = small("transformer").build(13)(torch.zeros(1, 9, 13), torch.tensor([9]))[0]
    assert not torch.allclose(hidden[3], hidden[4], atol=1e-2)


@pytest.mark.parametrize("name", ENCODERS)
def test_settings_survive_being_stored(name):
    assert READER.validate_json(READER.dump_json(small(name))) == small(name)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("conformer", {"kernel": 4}, "must be odd"),
        ("conformer", {"heads": 16}, r"\(16 / 16\) must be even"),
        ("transformer", {"heads": 3}, r"width \(16\) must be a multiple of heads \(3\)"),
        ("tdnn", {"contexts": [[0], []]}, "at least 1 item"),
    ],
)
def test_impossible_sizes_are_refused(name, changes, message):
    with pytest.raises(ValidationError, match=message):
        small(name, **changes)
