from math import nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngram_tables import Tables, models
from pyspeech.errors import UserError
from pyspeech.lm.kneser_ney import estimate
from pyspeech.lm.mix import best_weights, mix
from pyspeech.lm.model import NgramModel
from pyspeech.lm.text import Text


@given(st.lists(st.tuples(models("abc") | models("cd"), st.integers(1, 9)), min_size=1, max_size=3))
def test_each_ngram_gets_the_weighted_sum_and_all_sum_to_one(tmp_path, weighted):
    parts, weights = zip(*weighted, strict=True)
    tables = [Tables.of(part, tmp_path) for part in parts]
    mixed = Tables.of(mix(parts, weights), tmp_path)
    assert mixed.probabilities.keys() == set().union(*(each.probabilities for each in tables))
    for ngram in mixed.probabilities:
        terms = (w * each.probability(*ngram) for w, each in zip(weights, tables, strict=True))
        assert mixed.probability(*ngram) == pytest.approx(sum(terms) / sum(weights), rel=1e-4)
    mixed.assert_normalised()


def test_two_spellings_of_the_unknown_word_become_one(tmp_path):
    parts = [estimate(Text.of([words]), 2) for words in (["<unk>", "a"], ["b", "<UNK>"])]
    mixed = Tables.of(mix(parts, [1, 1]), tmp_path)
    assert mixed.words == ["<unk>", "a", "b"] and ("b", "<unk>") in mixed.probabilities
    mixed.assert_normalised()


def test_weights_are_the_likeliest_and_never_zero(saved):
    parts = [
        NgramModel.read(saved(Tables({("</s>",): -1, (word,): -0.5}, {}).arpa())) for word in "abc"
    ]
    # The likelihood is proportional to w1^3 w2, whatever x is.
    weights = best_weights(parts, Text.of(["aax", "ab"]))
    assert weights == pytest.approx([0.75, 0.25, 0], abs=2e-4) and weights[2] > 0


@pytest.mark.parametrize("weights", [[1], [1, 0], [2, -1], [1, nan], [1e308, 1e308]])
def test_impossible_weights_are_refused(weights):
    with pytest.raises(UserError, match="a weight above zero for each of the 2 models"):
        mix([estimate(Text.of(["a"]), 1)] * 2, weights)
