import itertools

import numpy as np
import pytest

import scenarios
import toy
import workers
from pyspeech.schedule.history import History

ASYNC = {"parallel": "async", "schedule": {"keep_rate_iterations": 3}}


@pytest.mark.parametrize("controls", [{}, {**scenarios.CONTROLLED, "max_steps": 30}])
def test_one_worker_is_plain_sgd(toy_corpus, tmp_path, controls):
    for parallel in ("sync", "async"):
        settings = {**ASYNC, **controls, "parallel": parallel, "optimizer": "sgd"}
        workers.run(1, scenarios.train, toy_corpus, tmp_path / parallel, settings)
    assert toy.outcome(tmp_path / "async") == toy.outcome(tmp_path / "sync")


def test_workers_share_one_stream_across_pauses_and_a_restart(toy_corpus, tmp_path):
    def run(size, folder, stop_after):
        settings = {**ASYNC, "checkpoint_steps": 5, "passes": 4}
        results = workers.run(size, scenarios.record_data, toy_corpus, folder, stop_after, settings)
        return [steps for _, steps in results]

    [whole] = run(1, tmp_path / "whole", None)
    before, after = run(2, tmp_path / "parts", 2), run(3, tmp_path / "parts", None)
    assert all(after)
    assert sorted(itertools.chain(*before, *after)) == sorted(whole)
    assert sum(record.steps for record in History.read(tmp_path / "parts").records) == len(whole)


def test_every_workers_update_reaches_the_master(toy_corpus, tmp_path):
    # At so small a rate, stale gradients hardly differ, so the sum of the updates is the same.
    def moved(size, rate):
        settings = {**ASYNC, "optimizer": "sgd", "momentum": 0, "learning_rate": rate, "passes": 3}
        return workers.run(size, scenarios.train, toy_corpus, tmp_path / f"{size} {rate}", settings)

    [start], [alone], (first, second) = moved(1, 1e-30), moved(1, 1e-4), moved(2, 1e-4)
    assert (first == second).all()
    assert np.linalg.norm(first - alone) < 0.02 * np.linalg.norm(alone - start)


def test_with_several_workers_momentum_looks_ahead(toy_corpus, tmp_path):
    """A worker's first update is then (1 + momentum) times its gradient."""

    def moved(size, rate):
        settings = {**ASYNC, "optimizer": "sgd", "learning_rate": rate, "max_steps": 1}
        folder = tmp_path / f"{size} {rate}"
        return workers.run(size, scenarios.train, toy_corpus, folder, settings)[0]

    start = moved(1, 1e-30)
    np.testing.assert_allclose(moved(2, 0.1) - start, 1.9 * (moved(1, 0.1) - start), atol=1e-6)
