import math

import numpy as np
import pytest

from pyspeech.search.confidence import FEATURES, Calibration, evidence
from pyspeech.search.lattice import ARC, Lattice
from pyspeech.search.second_pass import Weights
from pyspeech.tasks.base.recognition.lattice_metrics import area_under_roc, judge_words
from pyspeech.tasks.base.recognition.scoring import Scorer


def test_a_words_posterior_sums_its_arcs_at_other_times():
    """Word 1 has two of three paths, which cost about the same, and word 2 has all."""
    arcs = np.zeros(5, ARC)
    rows = [(0, 1, 1, -1e-6), (0, 1, 3, 0), (0, 2, 1, 0), (1, 3, 2, 0), (2, 3, 2, 0)]
    arcs[["source", "target", "word", "graph"]] = rows
    scored = Lattice.of(arcs, np.array([0, 4, 5, 12])), Weights(1.0)
    found = evidence(scored[0].best_path(scored[1]), scored, scored)
    named = dict(zip(FEATURES, found.T, strict=True))
    assert named["posterior"] == pytest.approx([math.log(2), math.log(999)], abs=1e-4)
    assert np.exp(named["duration"]) == pytest.approx([4, 8])


def test_calibration_recovers_the_true_probabilities():
    random = np.random.default_rng(0)
    features = random.normal(3, 2, (20_000, len(FEATURES)))
    true = 1 / (1 + np.exp(0.5 * features[:, 3] - features[:, 0]))
    fitted = Calibration.fit(features, random.random(len(true)) < true)
    assert np.abs(fitted(features) - true).mean() < 0.01


def test_a_dev_set_without_errors_gives_no_certainty():
    features = np.ones((50, len(FEATURES)))
    assert 0.9 < Calibration.fit(features, np.ones(50, bool))(features)[0] < 0.99


def test_the_area_under_the_curve_counts_all_pairs():
    right, wrong = np.random.default_rng(0).integers(5, size=(2, 30)) + np.array([[1], [0]])
    pairs = [1 if high > low else 0.5 if high == low else 0 for high in right for low in wrong]
    assert area_under_roc(right, wrong) == pytest.approx(np.mean(pairs))


def test_words_are_judged_as_they_are_scored():
    scorer = Scorer("words", {"UM": [], "OH": ["O"]})
    found = judge_words(scorer, ["O", "B", "C", "D"], ["UM", "OH", "X", "C"])
    assert found == ([1, 2, 3], [True, False, True])
