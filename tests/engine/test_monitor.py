import logging

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import toy


def test_steps_are_logged_by_their_number_in_the_run(toy_corpus, tmp_path, caplog):
    caplog.set_level(logging.INFO, "pyspeech")
    for limit in (1, 3):
        schedule = {"name": "constant", "max_iterations": limit}
        toy.train(toy.make_task(toy_corpus), tmp_path, None, schedule, steps=3, log_steps=4)
    lines = [line.split(" loss")[0] for line in caplog.messages if line.startswith("step")]
    assert lines == ["step 4 | rate 0.02 | train", "step 8 | rate 0.02 | train"]


def test_tensorboard_gets_scalars_histograms_and_plots(toy_corpus, tmp_path):
    task = toy.make_task(toy_corpus)
    task.plots = lambda model, batch: {"features": batch.features[0].T}
    watching = {"tensorboard": True, "histograms": True, "plots_every": 2, "log_steps": 3}
    history = toy.train(task, tmp_path / "watched", steps=2, **watching).history
    board = EventAccumulator(str(tmp_path / "watched/tensorboard"), {"histograms": 0}).Reload()

    points = {event.step: event.value for event in board.Scalars("cv/accuracy")}
    assert points == pytest.approx({2 * record.iteration: record.cv for record in history.records})
    assert [event.step for event in board.Scalars("step/gradient_norm")] == [3, 6]
    for group in ("weights", "gradients"):
        assert [event.step for event in board.Histograms(f"{group}/output.bias")] == [2, 4, 6]
    assert [(event.step, event.height) for event in board.Images("features")] == [(4, toy.FEATURES)]

    toy.train(task, tmp_path / "unwatched", steps=2)
    assert toy.outcome(tmp_path / "unwatched") == toy.outcome(tmp_path / "watched")
