import itertools

import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap

from pyspeech.scoring.significance import Tallies, interval


def tallies(parts):
    return Tallies("wer", "utterances", {str(n): part for n, part in enumerate(parts)})


def test_the_interval_is_scipys_bootstrap():
    parts = np.random.default_rng(0).uniform(1, 9, (60, 2))
    expected = bootstrap(
        parts.T, lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, method="percentile"
    )
    assert interval(parts) == pytest.approx(expected.confidence_interval, abs=0.015)


def test_single_errors_give_the_sign_test():
    one = tallies([(100, 5)] * 9 + [(0, 5)] * 3 + [(100, 5)] * 50)
    other = tallies([(0, 5)] * 9 + [(100, 5)] * 3 + [(100, 5)] * 50)
    assert one.p_value(other) == pytest.approx(binomtest(3, 12).pvalue, abs=0.015)
    assert one.p_value(one) == 1


def test_the_p_value_agrees_with_trying_every_swap():
    pairs = np.random.default_rng(1).integers(1, 9, (8, 2, 2))

    def gap(sides):
        one, other = (pairs[range(8), which].sum(0) for which in (sides, 1 - sides))
        return abs(one[0] / one[1] - other[0] / other[1])

    gaps = np.array([gap(np.array(sides)) for sides in itertools.product((0, 1), repeat=8)])
    found = tallies(pairs[:, 0]).p_value(tallies(pairs[:, 1]))
    assert found == pytest.approx(np.mean(gaps >= gaps[0] - 1e-12), abs=0.015)
