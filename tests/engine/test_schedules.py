import math

import pytest
import torch

import toy
from inline import train_to_the_end
from pyspeech.errors import UserError
from pyspeech.schedule.history import History

CONSTANT = {"name": "constant"}


def train(corpus, folder, accuracies, schedule=CONSTANT, **settings):
    task = toy.with_accuracies(toy.make_task(corpus), accuracies)
    schedule = {"max_iterations": len(accuracies) - 1, **schedule}
    return toy.train(task, folder, schedule=schedule, steps=2, **settings)


def weights(folder, iteration):
    return toy.checkpoint(folder, f"{iteration:03d}")["model"]["output.weight"]


def test_training_goes_on_from_the_latest_model_and_ends_with_the_best(toy_corpus, tmp_path):
    train(toy_corpus, tmp_path / "rising", [1.0, 2.0, 3.0, 4.0])
    trainer = train(toy_corpus, tmp_path, [1.0, 9.0, 3.0, 4.0])
    assert torch.equal(weights(tmp_path, 3), weights(tmp_path / "rising", 3))
    assert torch.equal(trainer.learner.model.output.weight, weights(tmp_path, 1))


def test_steps_are_counted_across_iterations_and_restarts(toy_corpus, tmp_path):
    rates = []
    for limit in (1, 2, 3):
        schedule = {"name": "step", "steps": 3, "max_iterations": limit}
        trainer = toy.make_trainer(toy.make_task(toy_corpus), tmp_path, None, schedule, steps=2)
        trainer.learner.optimizer.register_step_pre_hook(
            lambda optimizer, *_: rates.append(optimizer.param_groups[0]["lr"])
        )
        train_to_the_end(trainer)
    assert rates == [0.02] * 3 + [0.01] * 3
    assert [record.learning_rate for record in trainer.history.records[1:]] == rates[1::2]


def test_early_stopping_ends_a_run_and_its_state_is_stored(toy_corpus, tmp_path):
    schedule = {"name": "plateau", "stop_patience": 2, "stop_rebound": 9}
    history = train(toy_corpus, tmp_path, [1.0, 5.0, 4.0, 4.0, 9.0], schedule).history
    assert len(history.records) == 4
    assert History.read(tmp_path) == history


def test_validation_may_skip_iterations(toy_corpus, tmp_path):
    schedule = {**CONSTANT, "validate_every": 2, "max_iterations": 4}
    history = train(toy_corpus, tmp_path, [1.0, 5.0, 4.0], schedule).history
    assert [math.isnan(record.cv) for record in history.records[1:]] == [True, False, True, False]
    assert history.best.iteration == 2


def test_the_cap_on_steps_ends_a_run_with_a_validation(toy_corpus, tmp_path):
    schedule = {**CONSTANT, "validate_every": 10, "max_iterations": 10}
    history = train(toy_corpus, tmp_path, [1.0, 5.0], schedule, max_steps=5).history
    assert [record.steps for record in history.records] == [0, 2, 2, 1]
    assert history.best.iteration == 3


def test_the_best_and_the_last_checkpoints_stay(toy_corpus, tmp_path):
    train(toy_corpus, tmp_path, [1.0, 8.0, 2.0, 9.0, 3.0, 4.0], keep_best=2, keep_checkpoints=1)
    names = sorted(path.stem for path in (tmp_path / "checkpoints").iterdir())
    assert names == ["iteration-001", "iteration-003", "iteration-005"]


def test_the_best_models_are_averaged(toy_corpus, tmp_path):
    schedule = {**CONSTANT, "max_iterations": 4}
    accuracies = [8.5, 8.0, 2.0, 9.0, 3.0, 9.5]  # The last is that of the mean.
    trainer = train(toy_corpus, tmp_path, accuracies, schedule, average_best=2, keep_checkpoints=1)
    mean = (weights(tmp_path, 1) + weights(tmp_path, 3)) / 2
    torch.testing.assert_close(trainer.learner.model.output.weight, mean)
    with pytest.raises(UserError, match=r"iteration-002.pt is missing; lower train.average_best"):
        train(toy_corpus, tmp_path, [], schedule, average_best=4)
