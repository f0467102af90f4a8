import subprocess

import numpy as np
import pytest

from pyspeech.scoring.verification import ErrorCurve


def curve(same, different):
    scores = np.array([*same, *different], float)
    return ErrorCurve.of(scores, np.arange(len(scores)) < len(same))


@pytest.mark.parametrize(
    ("same", "different", "eer"),
    [
        ([3, 4], [1, 2], 0),
        ([1, 2], [3, 4], 100),
        ([1, 1], [1, 1, 1], 50),
        ([2, 5, 6, 7], [0, 1, 3], 25),
        # The tie joins (0, 1/2) to (1/3, 0), which has equal rates at 1/5.
        ([2, 3, 4], [1, 2], 20),
    ],
)
def test_eer_of_worked_examples(same, different, eer):
    assert curve(same, different).eer == pytest.approx(eer)


@pytest.mark.parametrize(("same", "different"), [(780, 7605), (50, 50), (500, 37)])
def test_eer_is_within_one_trial_of_compute_eer(kaldi_bin, same, different):
    random = np.random.default_rng(same)
    scores = {"target": random.normal(2, 1, same), "nontarget": random.normal(0, 1, different)}
    lines = "".join(f"{score} {kind}\n" for kind, each in scores.items() for score in each)
    command = [kaldi_bin / "compute-eer", "-"]
    kaldi = subprocess.run(command, input=lines, text=True, capture_output=True, check=True)
    one_trial = 100 / min(same, different)
    assert curve(*scores.values()).eer == pytest.approx(float(kaldi.stdout), abs=one_trial)


@pytest.mark.parametrize("prior", [0.01, 0.5, 0.9])
def test_min_dcf_is_the_least_cost_of_any_threshold(prior):
    same, different = np.random.default_rng(0).normal([[1.5], [0]], 1, (2, 200)).round(1)
    costs = [
        prior * np.mean(same < threshold) + (1 - prior) * np.mean(different >= threshold)
        for threshold in np.arange(-9.05, 9, 0.1)
    ]
    expected = min(costs) / min(prior, 1 - prior)
    assert curve(same, different).min_dcf(prior) == pytest.approx(expected)


def test_the_threshold_lies_between_scores_and_gives_equal_errors():
    assert curve([7, 9], [1, 3]).threshold == 5
    mixed = curve([2, 5, 6, 7], [0, 1, 3, 8])
    assert (mixed.threshold, mixed.rates_at(4)) == (4, (25, 25))
    assert [mixed.rates_at(at) for at in (-1, 2, 99)] == [(0, 100), (0, 50), (100, 0)]
