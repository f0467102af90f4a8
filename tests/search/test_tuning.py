import math

import pytest

from pyspeech.search.tuning import MAX_EXTENSIONS, Range, tune

RANGES = {"scale": Range(is_factor=True), "penalty": Range(), "share": Range(0, 1)}


def tuned(error_rate, **axes):
    tried = []

    def error_rates(points):
        tried.extend(tuple(point.values()) for point in points)
        return [error_rate(**point) for point in points]

    found = tune(axes, RANGES, error_rates)
    assert len(set(tried)) == len(tried) == math.prod(map(len, found.axes.values()))
    return found


def test_the_grid_grows_until_the_best_lies_inside():
    found = tuned(
        lambda scale, penalty: abs(scale - 0.9) + abs(penalty + 2),
        scale=[0.1, 0.2, 0.4],
        penalty=[2, 1, 0],
    )
    assert found.best == {"scale": 0.8, "penalty": -2}
    assert found.axes == {"scale": [0.1, 0.2, 0.4, 0.8, 1.6], "penalty": [-3, -2, -1, 0, 1, 2]}


@pytest.mark.parametrize(("sign", "axis"), [(1, [0, 0.1, 0.4, 0.7]), (-1, [0.4, 0.7, 1])])
def test_a_share_stays_between_0_and_1(sign, axis, caplog):
    assert tuned(lambda share: sign * share, share=[0.4, 0.7]).axes["share"] == axis
    assert not caplog.records


def test_a_single_value_stays_fixed():
    found = tuned(lambda scale, penalty: scale + abs(penalty - 2), scale=[0.3], penalty=[0, 1])
    assert found.axes == {"scale": [0.3], "penalty": [0, 1, 2, 3]}


def test_ties_do_not_run_away():
    assert tuned(lambda penalty: 5, penalty=[0, 1, 2]).best == {"penalty": 1}
    found = tuned(lambda penalty: max(3 - penalty, 0), penalty=[0, 1, 2])
    assert (found.best, found.axes) == ({"penalty": 3}, {"penalty": [0, 1, 2, 3, 4]})


def test_growth_is_bounded_with_a_warning(caplog):
    assert tuned(lambda scale: scale, scale=[1, 100]).best == {
        "scale": pytest.approx(2**-MAX_EXTENSIONS, rel=1e-2)
    }
    assert "still at an edge" in caplog.text
