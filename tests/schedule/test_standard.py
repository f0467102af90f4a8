import math

import pytest
import torch

from pyspeech.schedule import standard
from pyspeech.schedule.curves import rate_factor
from pyspeech.schedule.settings import make_schedule


def trace(losses, **settings):
    """The decision on each iteration after the untrained one, from a rate of 1."""
    settings = make_schedule({"name": "constant", **settings})
    state, decisions = standard.start(settings, 1.0, 8), []
    for loss in losses:
        assert not state.converged, "stopped early"
        decisions.append(
            standard.decide(settings, state, loss, standard.accepts(settings, state, loss))
        )
        state = decisions[-1].state
    return decisions[1:]


def rates(decisions):
    return [decision.state.learning_rate for decision in decisions]


@pytest.mark.parametrize("patience", [0, 1, 2])
def test_plateau_agrees_with_torch(patience):
    losses = [9, 8, 8, 8.5, 7, 7.5, 7.2, 7.1, 7.3, 7.4, 7.2, 6, 6.5]
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    reference = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "min", 0.5, patience, 0)
    expected = []
    for loss in losses:
        reference.step(loss)
        expected.append(optimizer.param_groups[0]["lr"])
    assert rates(trace(losses, name="plateau", patience=patience)) == expected[1:]


def test_plateau_counts_from_its_start_iteration():
    assert rates(trace([5, 6, 6, 6, 6], name="plateau", start_iteration=3)) == [1, 1, 1, 0.5]


def test_a_gain_resets_the_patience_of_early_stopping():
    assert trace([9, 8, 8, 7, 7, 7.5], stop_patience=2)[-1].state.converged


def test_a_rebound_is_strictly_the_worst_of_the_last_k():
    assert trace([9, 5, 6, 5.5, 6, 6.1], stop_rebound=3)[-1].state.converged
    assert trace([1, 5, 4, 4, 3], stop_rebound=3, metric="dev/accuracy")[-1].state.converged


def test_a_flat_curve_is_no_rebound():
    assert not trace([5] * 6, stop_rebound=3)[-1].state.converged


def test_only_a_diverged_model_is_rejected():
    decisions = trace([5, 6, math.nan, 4])
    assert [decision.accepted for decision in decisions] == [True, False, True]
    assert [decision.state.best for decision in decisions] == [5, 5, 4]


@pytest.mark.parametrize(
    ("settings", "factors"),
    [
        ({"name": "constant"}, {1: 1, 999: 1}),
        ({"name": "step", "steps": 3}, {1: 1, 3: 1, 4: 0.5, 6: 0.5, 7: 0.25}),
        (
            {"name": "cosine", "warmup_steps": 4, "steps": 10, "final_factor": 0.2},
            {1: 0.25, 4: 1, 6: 0.8, 7: 0.6, 10: 0.2, 13: 0.2},
        ),
        (
            {"name": "noam", "width": 512},
            {n: 512**-0.5 * min(n**-0.5, n * 4000**-1.5) for n in (1, 999, 4000, 50000)},
        ),
    ],
)
def test_curves_by_step(settings, factors):
    found = {step: rate_factor(make_schedule(settings), 1, step) for step in factors}
    assert found == pytest.approx(factors)


def test_multistep_falls_after_each_milestone():
    found = [rate_factor(make_schedule({"name": "multistep"}), n, 1) for n in (10, 11, 20, 21, 41)]
    assert found == pytest.approx([1, 0.1, 0.1, 0.01, 0.001])
