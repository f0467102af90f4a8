from math import expm1, log, log10, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngram_tables import Tables, models, zipf_text
from pyspeech.errors import UserError
from pyspeech.lm import model as model_module
from pyspeech.lm.kneser_ney import estimate
from pyspeech.lm.prune import prune
from pyspeech.lm.text import Text


def relative_entropy(tables, ngram, sentences):
    """Take one n-gram out, renormalise its history, and compare the two word by word."""
    history, words = ngram[:-1], [*tables.words, "</s>"]
    rest = {other: p for other, p in tables.probabilities.items() if other != ngram}
    listed = [word for word in words if (*history, word) in rest]
    left = 1 - sum(tables.probability(*history, word) for word in listed)
    left_below = 1 - sum(tables.probability(*history[1:], word) for word in listed)
    without = Tables(rest, tables.backoffs | {history: log10(left / left_below)})
    weight = prod(
        tables.probability(*history[: end + 1]) if word != "<s>" else tables.probability("</s>")
        for end, word in enumerate(history)
    )
    if sentences:
        padded = [("<s>", *sentence) for sentence in sentences]
        ends = [each[: end + 1] for each in padded for end in range(len(each))]
        weight = sum(each[-len(history) :] == history for each in ends) / len(ends)
    pairs = ((tables.probability(*history, w), without.probability(*history, w)) for w in words)
    return weight * sum(p * log(p / q) for p, q in pairs)


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("threshold", [1e-4, 1e-3, 1e-2])
def test_a_threshold_drops_what_brute_force_would(tmp_path, monkeypatch, threshold, counted):
    monkeypatch.setattr(model_module, "_BLOCK", 16)
    sentences = list(zipf_text(np.random.default_rng(0), 6, 40))
    model = estimate(Text.of(sentences), 3)
    texts = [Text.of(sentences[:9]), Text.of(sentences[9:])] * counted
    tables = Tables.of(model, tmp_path)
    kept = {
        ngram
        for ngram in tables.probabilities
        if len(ngram) == 1
        or expm1(relative_entropy(tables, ngram, sentences * counted)) >= threshold
    }
    kept |= {ngram[:2] for ngram in kept}
    assert model.sizes[0] < len(kept) < sum(model.sizes)
    expected = {ngram: tables.probabilities[ngram] for ngram in kept}
    for limit in ({"threshold": threshold}, {"max_ngrams": len(kept)}):
        assert Tables.of(prune(model, texts=texts, **limit), tmp_path).probabilities == expected


@given(models(), st.integers(0, 30))
def test_any_size_is_met_exactly_and_sums_to_one(tmp_path, model, more):
    before, size = Tables.of(model, tmp_path), model.sizes[0] + more
    pruned = Tables.of(prune(model, max_ngrams=size), tmp_path)
    assert len(pruned.probabilities) == min(size, sum(model.sizes))
    assert pruned.probabilities.items() <= before.probabilities.items()
    pruned.assert_normalised()
    assert Tables.of(model, tmp_path) == before


def test_fewer_ngrams_than_words_are_refused():
    with pytest.raises(UserError, match="keeps all 4 1-grams"):
        prune(estimate(Text.of(["ab"]), 2), max_ngrams=3)
