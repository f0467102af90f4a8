import math

import pytest
import torch

from pyspeech.nn.layers import Dropout, add_positions, rotate


@pytest.mark.parametrize("rate", [0.1, 0.7])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    output = Dropout(rate)(torch.ones(301, 333)).flatten()
    dropped = (output == 0).float()
    assert output.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    for lane in range(4):
        assert dropped[lane::4].mean() == pytest.approx(rate, abs=0.01)
    assert (dropped[1:] * dropped[:-1]).mean() == pytest.approx(rate**2, abs=0.01)


def test_dropout_follows_the_seed():
    first = Dropout(0.5)(torch.ones(99))
    torch.manual_seed(0)
    assert torch.equal(Dropout(0.5)(torch.ones(99)), first)


def test_positions_are_sinusoids():
    expected = [math.sin(3), math.cos(3), math.sin(0.03), math.cos(0.03)]
    assert add_positions(torch.zeros(1, 2, 4), first=2)[0, 1].tolist() == pytest.approx(expected)


def test_rotated_products_depend_on_distance_alone():
    queries, keys = rotate(torch.randn(2, 1, 8).repeat(1, 6, 1))
    products = queries @ keys.T
    torch.testing.assert_close(products[1:, 1:], products[:-1, :-1])
    assert len(products[0].unique()) == 6
