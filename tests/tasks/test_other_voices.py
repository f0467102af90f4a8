import numpy as np
import pytest
import torch

from pyspeech.tasks.base import voices

SEEDS = np.arange(500)


@pytest.mark.parametrize("change", [voices.warp, voices.colour])
def test_an_example_depends_only_on_its_seed(change):
    features = torch.randn(1, 3, 40, generator=torch.Generator().manual_seed(0)).expand(4, -1, -1)
    together = change(features, 0.5, SEEDS[:4])
    torch.testing.assert_close(change(features[:1], 0.5, SEEDS[2:3])[0], together[2])
    assert not torch.allclose(together[0], together[1])
    torch.testing.assert_close(change(features, 0, SEEDS[:4]), features)


def test_a_warp_moves_the_bins_within_its_limit_and_keeps_the_ends():
    ramp = torch.arange(40.0).expand(len(SEEDS), 1, -1)
    moves = voices.warp(ramp, 2, SEEDS) - ramp
    assert 2.5 < moves.abs().max() <= 3
    assert moves[..., [0, -1]].abs().max() < 1e-4


def test_colouring_adds_a_shared_and_a_local_offset():
    offsets = voices.colour(torch.zeros(len(SEEDS), 1, 40), 0.2, SEEDS)
    assert offsets[..., 0].std().item() == pytest.approx(0.2 * 2**0.5, rel=0.1)
