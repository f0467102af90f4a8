import numpy as np
import pytest

from pyspeech.scoring.mcd import distortion, warp

SPEECH = np.random.default_rng(0).normal(0, 3, (6, 40))


def ripple(order):
    return np.cos(order * np.pi * (np.arange(40) + 0.5) / 40)


def test_it_agrees_with_the_usual_formula_on_known_cepstra():
    log_magnitude = SPEECH / 2 + 0.3 * ripple(1) - 0.4 * ripple(13)
    expected = 10 / np.log(10) * np.sqrt(2 * (0.3**2 + 0.4**2))
    for found in (
        distortion(SPEECH, 2 * log_magnitude),
        distortion(SPEECH / 2, log_magnitude, power=False),
    ):
        assert (found.total, found.pairs) == (pytest.approx(6 * expected), 6)


def test_loudness_fine_detail_and_tempo_cost_nothing():
    slower = SPEECH.repeat([1, 3, 1, 2, 1, 1], axis=0)
    found = distortion(SPEECH, slower + 5 + ripple(14))
    assert (found.total, found.pairs) == (pytest.approx(0, abs=1e-9), 9)


def every_path(costs):
    if costs.shape == (1, 1):
        yield costs[0, 0], 1
    elif costs.size:
        for rest in costs[1:], costs[:, 1:], costs[1:, 1:]:
            yield from ((costs[0, 0] + total, pairs + 1) for total, pairs in every_path(rest))


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 1), (5, 5), (3, 7), (7, 4)])
def test_warping_finds_the_cheapest_of_all_paths(shape):
    costs = np.random.default_rng(shape).random(shape) ** 3
    found = warp(costs)
    assert (found.total, found.pairs) == pytest.approx(min(every_path(costs)))
