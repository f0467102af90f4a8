import math

import pytest

from pyspeech.schedule import newbob
from pyspeech.schedule.settings import NewbobSettings


def trace(values, rate=0.8, batch=256, **settings):
    """The state that each iteration after the untrained one trained with, and its decision."""
    settings = NewbobSettings(**settings)
    state = newbob.decide(settings, newbob.start(settings, rate, batch), values[0], True).state
    states, decisions = [], []
    for value in values[1:]:
        assert not state.converged, "stopped early"
        states.append(state)
        decisions.append(
            newbob.decide(settings, state, value, newbob.accepts(settings, state, value))
        )
        state = decisions[-1].state
    return states, decisions


def rejected(decisions):
    return [number for number, decision in enumerate(decisions, 1) if not decision.accepted]


@pytest.mark.parametrize(
    ("values", "rates", "batches", "shares", "rejections"),
    [
        (
            [
                1,
                30,
                36,
                39,
                41,
                42,
                42.4,
                42.8,
                43.1,
                43.35,
                43.55,
                43.7,
                43.85,
                43.97,
                44.1,
                44.15,
            ],
            [0.8] * 6
            + [0.64, 0.496, 0.372, 0.2697, 0.18879, 0.127433, 0.082832, 0.05177, 0.031062],
            [256, 384, 512, 640, 768, 896] + [1024] * 9,
            [1, 0.9816, 0.9272, 0.8387, 0.7193, 0.5736, 0.4067] + [0.4] * 8,
            [],
        ),
        ([1, 30, 36, 35], [0.8] * 3, [256, 384, 512], [1, 0.9816, 0.9272], [3]),
        (
            [5, 4, 20, 25, 25],
            [0.8, 0.64, 0.496, 0.372],
            [256, 256, 384, 512],
            [1, 1, 0.9272, 0.8387],
            [1, 4],
        ),
    ],
)
def test_nerv_reproduces_its_traces(values, rates, batches, shares, rejections):
    states, decisions = trace(values)
    assert [state.learning_rate for state in states] == pytest.approx(rates, abs=1e-6)
    assert [state.batch_size for state in states] == batches
    assert [state.data_fraction for state in states] == pytest.approx(shares, abs=1e-4)
    assert rejected(decisions) == rejections
    assert decisions[-1].state.converged


def test_kaldi_reproduces_a_run_of_nnet1():
    losses = [6.9075, 2.7331, 2.2451, 2.1804, 2.0367, 2.0396, 1.9584, 1.8544]
    states, decisions = trace(losses, rate=0.008, rule="kaldi")
    assert [state.learning_rate for state in states] == [0.008] * 5 + [0.004, 0.002]
    assert rejected(decisions) == [5]
    assert {(state.batch_size, state.data_fraction) for state in states} == {(256, 1)}
    assert not decisions[-1].state.converged


def test_kaldi_stops_on_a_small_relative_gain_only_once_halving():
    _, decisions = trace([200, 100, 99.95, 99.9], rule="kaldi")
    assert [decision.state.converged for decision in decisions] == [False, False, True]


def test_a_worse_result_keeps_the_subset_and_a_tie_does_not():
    worse, _ = trace([5, 10, 9, 20], rejections_to_survive=1)
    tie, _ = trace([5, 10, 10, 20], rejections_to_survive=1)
    assert (worse[2].subset, worse[2].data_fraction) == (2, worse[1].data_fraction)
    assert (tie[2].subset, tie[2].data_fraction) == (3, pytest.approx(0.9272, abs=1e-4))


@pytest.mark.parametrize(("rule", "sign"), [("nerv", 1), ("kaldi", -1)])
def test_only_so_many_rejections_are_survived(rule, sign):
    values = [100 + sign * value for value in (0, 30, 29, 28, 27)]
    states, decisions = trace(values, rule=rule, rejections_to_survive=2)
    assert [decision.state.converged for decision in decisions] == [False, False, False, True]
    assert states[1].learning_rate > states[2].learning_rate > states[3].learning_rate


def test_opening_iterations_are_accepted_at_the_full_rate():
    states, decisions = trace([10, 5, 4, 30], keep_rate_iterations=2)
    assert rejected(decisions) == []
    assert [state.learning_rate for state in states] == [0.8] * 3


def test_a_diverged_model_is_rejected_even_in_the_opening():
    _, decisions = trace([10, math.nan], keep_rate_iterations=2)
    assert rejected(decisions) == [1]
    assert decisions[0].state.best == 10


def test_small_gains_wait_for_min_halving_and_min_iterations():
    states, decisions = trace([1, 1.01, 1.02, 1.03, 1.04, 1.05], min_halving=3, min_iterations=4)
    assert [state.learning_rate for state in states] == pytest.approx([0.8, 0.8, 0.8, 0.64, 0.496])
    assert decisions[-1].state.converged


def test_a_loss_is_watched_downwards_under_nerv():
    assert rejected(trace([9, 5, 6], metric="loss")[1]) == [2]


def test_a_batch_above_the_limit_is_not_shrunk():
    assert trace([1, 30, 40], batch=2000)[0][1].batch_size == 2000


def test_the_warm_up_is_linear_over_its_iterations():
    options = {"keep_rate_iterations": 3, "warmup_iterations": 2}
    states, _ = trace([1, 2, 3, 4], **options)
    rates = [
        newbob.learning_rate(NewbobSettings(**options), state, done)
        for state in states
        for done in (0.5, 1)
    ]
    assert rates == pytest.approx([0.2, 0.4, 0.6, 0.8, 0.8, 0.8])
