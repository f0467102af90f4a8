from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ngram_tables import Tables, texts, zipf_text
from pyspeech.errors import UserError
from pyspeech.lm import kneser_ney
from pyspeech.lm.kneser_ney import discounts, estimate
from pyspeech.lm.text import Text
from pyspeech.lm.vocabulary import restricted


def test_a_worked_example_with_a_cut_off_and_a_vocabulary(tmp_path):
    text = restricted(Text.of(["ab", "ab", "x"]), "abc")
    model = Tables.of(estimate(text, 2, [2]), tmp_path)
    # Different words before each: a 1, b 1, <UNK> 1, </s> 2, c 0. So D = 3 / (3 + 2 * 1), and
    # four discounts out of a count of 5 are shared among five words.
    c = 4 * 0.6 / 5 / 5
    a = (1 - 0.6) / 5 + c
    assert model.probability("c") == pytest.approx(c, rel=1e-5)
    assert model.probability("<UNK>") == pytest.approx(a, rel=1e-5)
    # Bigrams: <s> a, a b and b </s> twice, and two once, so D = 2 / (2 + 2 * 3).
    # The cut-off takes all of <s> <UNK>.
    backoff = (0.25 + 1) / 3
    assert model.probability("<s>", "a") == pytest.approx(1.75 / 3 + backoff * a, rel=1e-5)
    assert model.probability("<s>", "c") == pytest.approx(backoff * c, rel=1e-5)
    assert {*map(" ".join, model.probabilities)} - {*text.words} == {"<s> a", "a b", "b </s>"}


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ([120, 40, 20, 10], [0.6, 2 - 3 * 0.6 / 2, 3 - 4 * 0.6 / 2]),
        ([120, 40, 20, 9], [0.6, 1.1, 1.1]),
        ([120, 40, 0, 10], [0.6, 0.6, 0.6]),
        ([120, 40, 20, 90], [0.6, 1.1, 1.1]),
        ([120, 40, 90, 45], [0.6, 0.6, 1.8]),
        ([0, 40, 20, 10], [0.5, 0.5, 0.5]),
        ([120, 0, 0, 0], [0.5, 0.5, 0.5]),
    ],
)
def test_discounts_follow_chen_and_goodman_where_counts_allow(seen, expected):
    assert discounts(np.repeat([1, 2, 3, 4], seen)) == pytest.approx([0, *expected])


def by_definition(sentences, order, least):
    """The formulas, one n-gram at a time."""
    raw, before = Counter(), defaultdict(set)
    for sentence in sentences:
        words = ("<s>", *sentence, "</s>")
        for end in range(2, len(words) + 1):
            for start in range(max(end - order, 0), end):
                raw[words[start:end]] += 1
                if start and end - start < order:
                    before[words[start:end]].add(words[start - 1])
    counts = {ngram: len(before[ngram]) or count for ngram, count in raw.items()}
    seen, after = Counter((len(g), count) for g, count in counts.items()), defaultdict(list)
    for ngram in counts:
        after[ngram[:-1]].append(ngram)

    def share(ngram):
        if len(ngram) > 1 and raw[ngram] < least:
            return 0
        n, k = len(ngram), min(counts[ngram], 3)
        assert min(seen[n, count] for count in (1, 2, 3, 4)) >= 10
        y = seen[n, 1] / (seen[n, 1] + 2 * seen[n, 2])
        return counts[ngram] - (k - (k + 1) * y * seen[n, k + 1] / seen[n, k])

    @cache
    def totals(history):
        return sum(counts[g] for g in after[history]), sum(map(share, after[history]))

    def probability(ngram):
        if not ngram:
            return 1 / len(after[()])
        total, kept = totals(ngram[:-1])
        return share(ngram) / total + (1 - kept / total) * probability(ngram[1:])

    return {g: probability(g) for g in counts if len(g) == 1 or raw[g] >= least}


@pytest.mark.parametrize(("order", "least"), [(1, 1), (2, 1), (3, 1), (4, 1), (4, 2)])
def test_agrees_with_the_definition(tmp_path, order, least):
    sentences = list(zipf_text(np.random.default_rng(0), 5000, 2000))
    model = Tables.of(estimate(Text.of(sentences), order, [least][: order - 1]), tmp_path)
    assert model.probabilities.pop(("<s>",)) == -99
    found = {ngram: 10**value for ngram, value in model.probabilities.items()}
    assert found == pytest.approx(by_definition(sentences, order, least), rel=1e-5)


@given(texts(), st.integers(1, 4), st.lists(st.integers(1, 3)), st.sampled_from(["abc", "bde"]))
@example([["a"]], 4, [], "abc")
@example([["a"], ["b"]] * 9, 3, [], "abc")
@example([["a"]], 3, [2], "bde")
def test_every_word_is_possible_and_all_sum_to_one(tmp_path, sentences, order, least, vocabulary):
    text = restricted(Text.of(sentences), vocabulary)
    model = Tables.of(estimate(text, order, sorted(least[: order - 1])), tmp_path)
    model.assert_normalised()
    assert all(model.probability("<s>", word) > 1e-4 for word in vocabulary)


@pytest.mark.parametrize(
    ("order", "least", "message"),
    [
        (0, [], "from 1 to 64, not 0"),
        (65, [], "from 1 to 64, not 65"),
        (3, [1, 1, 2], "at most 2, not 3"),
        (3, [2, 1], "must not fall"),
        (3, [0], "at least 1"),
    ],
)
def test_impossible_settings_are_refused(order, least, message):
    with pytest.raises(UserError, match=message):
        estimate(Text.of(["ab"]), order, least)


def test_a_model_that_could_not_be_read_back_is_refused(monkeypatch):
    monkeypatch.setattr(kneser_ney, "MAX_NGRAMS", 8)
    with pytest.raises(UserError, match=r"up to order 3, .* limit of 8"):
        estimate(Text.of(["ab"]), 4)
