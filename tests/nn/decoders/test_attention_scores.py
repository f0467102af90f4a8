import pytest
import torch
import torch.nn.functional as F

from pyspeech.nn.decoders.attention_scores import AdditiveScore, DotScore, LocationScore


@pytest.mark.parametrize("kind", ["dot", "additive", "location"])
def test_a_score_equals_its_formula(kind):
    score = {
        "dot": DotScore(5, 4, 6),
        "additive": AdditiveScore(5, 4, 6),
        "location": LocationScore(5, 4, 6, reach=2),
    }[kind]
    memory, state, last = torch.randn(1, 7, 5), torch.randn(1, 4), torch.rand(1, 7)
    scores = score(score.key(memory), state, last)[0]
    for frame, h in enumerate(memory[0]):
        wh, us = score.key.weight @ h + score.key.bias, score.query.weight @ state[0]
        if kind == "dot":
            expected = wh @ us
        elif kind == "additive":
            expected = score.vector @ torch.tanh(wh + us)
        else:
            f = F.conv1d(last, score.filters.weight.view(10, 1, 5), padding=2)[:, frame]
            expected = score.vector @ torch.tanh(wh + us + score.location.weight @ f)
        torch.testing.assert_close(scores[frame], expected)


def test_an_untrained_location_score_looks_just_ahead():
    score = LocationScore(5, 4, 64, reach=25)
    scores = score(torch.zeros(1, 100, 64), torch.zeros(1, 4), torch.eye(100)[None, 40])
    assert scores[0].softmax(dim=0)[40:55].sum() > 0.6
