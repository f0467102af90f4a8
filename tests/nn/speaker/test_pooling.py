import pytest
import torch

from pyspeech.nn.speaker.pooling import POOLINGS
from pyspeech.nn.speaker.settings import PoolingSettings

FRAMES, LENGTH = torch.tensor([[[1.0, 0.0], [3.0, 8.0], [99.0, 99.0]]]), torch.tensor([2])

SIZES = {
    "attention": {"width": 2},
    "multihead": {"width": 2, "heads": 2},
    "attentive_statistics": {"width": 2},
}


def build(name, width=2):
    return PoolingSettings(name=name, **SIZES.get(name, {})).build(width)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("last", [3, 8]),
        ("ends", [1, 0, 3, 8]),
        ("mean", [2, 4]),
        ("statistics", [2, 4, 1, 4]),
        ("attention", [2, 4]),
        ("multihead", [2, 4, 2, 4]),
        ("attentive_statistics", [2, 4, 1, 4]),
    ],
)
def test_two_frames_with_even_attention(name, expected):
    pooling = build(name).requires_grad_(False)
    for parameter in pooling.parameters():
        parameter.zero_()
    assert pooling.width == len(expected)
    assert pooling(FRAMES, LENGTH).vectors[0].tolist() == pytest.approx(expected, abs=1e-5)


def test_heads_weigh_frames_and_are_penalised_for_overlap():
    pooling = build("multihead")
    weights = torch.tensor([[[0.25, 0.5], [0.75, 0.5], [9.0, 9.0]]])
    pooling.scores.forward = lambda hidden: weights.log()
    vectors, penalty = pooling(FRAMES, LENGTH)
    assert vectors[0].tolist() == pytest.approx([2.5, 6, 2, 4])
    # AᵀA is [[0.625, 0.5], [0.5, 0.5]].
    assert penalty.item() == pytest.approx(0.375**2 + 3 * 0.5**2)


@pytest.mark.parametrize("name", POOLINGS)
def test_padding_does_not_reach_the_result(name):
    pooling, hidden = build(name, 5), torch.randn(2, 9, 5)
    together, alone = (
        pooling(hidden, torch.tensor([9, 4])),
        pooling(hidden[1:, :4], torch.tensor([4])),
    )
    torch.testing.assert_close(together.vectors[1:], alone.vectors)


@pytest.mark.parametrize("name", POOLINGS)
@pytest.mark.parametrize("frames", [1, 7])
def test_constant_features_or_one_frame_stay_finite(name, frames):
    hidden = torch.full((1, frames, 2), 3.0, requires_grad=True)
    vectors = build(name)(hidden, torch.tensor([frames])).vectors
    vectors.sum().backward()
    assert vectors.isfinite().all() and hidden.grad.isfinite().all()
