import pytest
import torch
from torch import nn

from pyspeech.nn.attention import MultiHeadAttention


def test_multi_head_attention_equals_torchs():
    ours = MultiHeadAttention(8, 2, 8)
    theirs = nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_value.bias])
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    hidden, source = torch.randn(2, 3, 8), torch.randn(2, 4, 8)
    real = torch.tensor([[True, True, True, True], [True, True, False, False]])
    expected, _ = theirs(hidden, source, source, key_padding_mask=~real)
    torch.testing.assert_close(ours(hidden, ours.key_value(source), real[:, None, None]), expected)


def test_rows_that_share_a_source_attend_as_if_each_had_a_copy():
    attention, hidden = MultiHeadAttention(8, 2, 8), torch.randn(3, 2, 8)
    source, real = torch.randn(1, 4, 16), torch.tensor([[[[True, True, True, False]]]])
    expected = attention(hidden, source.repeat(3, 1, 1), real)
    torch.testing.assert_close(attention(hidden, source, real), expected)


@pytest.mark.parametrize("rotary", [False, True])
def test_only_rotary_attention_notices_order(rotary):
    attention, mask = MultiHeadAttention(8, 2, 8, rotary=rotary), torch.ones(5, 5, dtype=bool)
    hidden = torch.randn(1, 5, 8)
    source = attention.key_value(hidden)
    straight, flipped = attention(hidden, source, mask), attention(hidden, source.flip(1), mask)
    assert torch.allclose(straight, flipped, atol=1e-5) != rotary
