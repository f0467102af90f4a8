import copy
import logging
import math
from dataclasses import replace

import pytest
import torch

import toy
from inline import train_to_the_end
from pyspeech.data.inputs import FeatureSet
from pyspeech.engine.task import Sum
from pyspeech.errors import UserError
from pyspeech.schedule.history import History
from toy import with_accuracies


def assert_same(first, second):
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_training_learns_and_reports_each_iteration(toy_corpus, tmp_path, caplog):
    caplog.set_level(logging.INFO, "pyspeech")
    records = toy.train(toy.make_task(toy_corpus), tmp_path).history.records
    assert [record.iteration for record in records] == [0, 1, 2, 3]
    assert records[0].cv < 50 < 70 < max(record.cv for record in records)
    assert "parameters (encoder " in caplog.messages[0]
    assert caplog.messages[2].startswith("iteration  1 | rate 0.02 batch 4 data 100% | train loss")


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_rejection_restores_weights_and_optimiser_exactly(toy_corpus, tmp_path, optimizer):
    task = with_accuracies(toy.make_task(toy_corpus), [1.0, 30.0, 20.0, 40.0])
    trainer = toy.make_trainer(task, tmp_path, optimizer=optimizer)
    before_step = []
    trainer.learner.optimizer.register_step_pre_hook(
        lambda *_: before_step.append(copy.deepcopy(trainer.learner.state()))
    )
    train_to_the_end(trainer)

    records = trainer.history.records
    assert [record.accepted for record in records] == [True, True, False, True]
    retry = before_step[records[1].steps + records[2].steps]
    accepted, rejected = toy.checkpoint(tmp_path, "001"), toy.checkpoint(tmp_path, "002.rejected")
    assert_same(retry["model"], accepted["model"])
    assert_same(retry["optimizer"]["state"], accepted["optimizer"]["state"])
    assert retry["optimizer"]["state"]
    assert not torch.equal(rejected["model"]["output.weight"], accepted["model"]["output.weight"])
    assert {group["lr"] for group in retry["optimizer"]["param_groups"]} == {0.02 * 0.8}


def test_a_run_that_ends_on_a_rejection_keeps_the_accepted_model(toy_corpus, tmp_path):
    trainer = toy.train(
        with_accuracies(toy.make_task(toy_corpus), [1.0, 9.0, 30.0, 20.0]), tmp_path
    )
    assert_same(
        dict(trainer.learner.model.state_dict()), dict(toy.checkpoint(tmp_path, "002")["model"])
    )


def test_only_the_last_accepted_checkpoints_and_the_rejected_ones_stay(toy_corpus, tmp_path):
    task = with_accuracies(toy.make_task(toy_corpus), [1.0, 0.0, 10.0, 20.0, 30.0])
    toy.train(task, tmp_path, schedule={"max_iterations": 4}, keep_checkpoints=2)
    names = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert names == ["iteration-001.rejected.pt", "iteration-003.pt", "iteration-004.pt"]


def test_a_model_with_a_nan_loss_is_rejected_whatever_its_accuracy(toy_corpus, tmp_path):
    task, metrics = toy.make_task(toy_corpus), iter([(1.0, 2.0), (90.0, math.nan)])
    task.validate = lambda *_: {
        name: Sum(torch.tensor(value), 1)
        for name, value in zip(("accuracy", "loss"), next(metrics), strict=True)
    }
    history = toy.train(task, tmp_path, schedule={"max_iterations": 1}).history
    assert history.last_accepted.iteration == 0


def test_raising_the_limit_goes_on_as_if_it_had_always_been_so(toy_corpus, tmp_path):
    toy.train(toy.make_task(toy_corpus), tmp_path / "whole")
    for limit in (1, 3):
        toy.train(toy.make_task(toy_corpus), tmp_path / "parts", schedule={"max_iterations": limit})
    assert toy.outcome(tmp_path / "parts") == toy.outcome(tmp_path / "whole")


def test_clipping_bounds_the_update(toy_corpus, tmp_path):
    settings = {"optimizer": "sgd", "learning_rate": 1.0, "steps": 1, "clip_norm": 0.01}
    schedule = {"max_iterations": 1, "keep_rate_iterations": 1}
    toy.train(toy.make_task(toy_corpus), tmp_path, schedule=schedule, **settings)
    before, after = (toy.checkpoint(tmp_path, name)["model"] for name in ("000", "001"))
    update = torch.cat([(after[name] - before[name]).flatten() for name in before])
    assert update.norm().item() == pytest.approx(0.01, rel=1e-3)


def test_huge_gradients_are_never_applied(toy_corpus, tmp_path):
    task = toy.make_task(toy_corpus)
    losses = task.losses
    task.losses = lambda *both: {
        n: replace(s, total=1e9 * s.total) for n, s in losses(*both).items()
    }
    with pytest.raises(UserError, match="no step had a finite loss and gradient"):
        toy.train(task, tmp_path)
    assert_same(toy.checkpoint(tmp_path, "001")["model"], toy.checkpoint(tmp_path, "000")["model"])


def test_a_task_whose_counts_disagree_with_its_losses_is_caught(toy_corpus, tmp_path):
    task = toy.make_task(toy_corpus)
    task.counts = lambda examples: {"loss": len(examples)}
    with pytest.raises(ValueError, match=r"counts\(\) gave"):
        toy.train(task, tmp_path)


@pytest.mark.parametrize(
    ("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)]
)
def test_reduced_precision_is_used_and_learns(toy_corpus, tmp_path, precision, dtype):
    trainer = toy.make_trainer(toy.make_task(toy_corpus), tmp_path, precision=precision)
    seen = set()
    trainer.learner.model.output.register_forward_hook(lambda *call: seen.add(call[-1].dtype))
    train_to_the_end(trainer)
    assert seen == {dtype}
    assert trainer.history.last_accepted.cv > 70


def test_data_is_loaded_in_single_precision(toy_corpus, tmp_path, monkeypatch):
    task, seen = toy.make_task(toy_corpus), set()
    read = FeatureSet.read_stored

    def watched(*arguments, **keywords):
        seen.add(torch.is_autocast_enabled("cpu"))
        return read(*arguments, **keywords)

    monkeypatch.setattr(FeatureSet, "read_stored", watched)
    toy.train(task, tmp_path, schedule={"max_iterations": 1}, precision="bf16")
    assert seen == {False}


def test_the_loss_scale_of_fp16_survives_a_restart(toy_corpus, tmp_path):
    first = toy.make_trainer(
        toy.make_task(toy_corpus), tmp_path, schedule={"max_iterations": 1}, precision="fp16"
    )
    first.learner.scaler.update(2.0**22)  # It overflows, and has to come down.
    train_to_the_end(first)
    saved = toy.checkpoint(tmp_path, "001")["scaler"]["scale"]
    assert first.history.records[1].skipped_steps > 0
    assert saved == 2.0 ** (22 - first.history.records[1].skipped_steps) != 2.0**16
    second = toy.train(
        toy.make_task(toy_corpus), tmp_path, schedule={"max_iterations": 1}, precision="fp16"
    )
    assert second.learner.scaler.get_scale() == saved


def test_leaving_the_loop_early_finishes_the_run(toy_corpus, tmp_path):
    with toy.make_trainer(toy.make_task(toy_corpus), tmp_path) as trainer:
        trainer.start()
        trainer.train(state := trainer.state)
        trainer.accept(trainer.schedule.after_acceptance(state, trainer.cross_validate()))
        assert not trainer.is_finished
        trainer.load_final_model()
    stored = History.read(tmp_path)
    assert len(stored.records) == 2 and stored.is_finished(max_iterations=3)
