import pytest
import torch

import toy
from inline import train_to_the_end
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.task import Sum


def run(task, folder, metric="accuracy", **settings):
    schedule = {"name": "constant", "max_iterations": 2, "metric": metric}
    return toy.train(task, folder, None, schedule, steps=1, **settings).history.records


@pytest.mark.parametrize(("metric", "iterations"), [("accuracy", [2]), ("wer", [0, 1, 2])])
def test_expensive_metrics_wait_unless_watched(toy_corpus, tmp_path, metric, iterations):
    task = toy.make_task(toy_corpus)
    task.expensive_metrics = lambda model, batch: {"wer": Sum(torch.tensor(6.0), 2)}
    records = run(task, tmp_path, metric, expensive_metrics_from=2)
    assert [r.iteration for r in records if r.cv_figures.get("wer") == 3] == iterations


def test_further_sets_and_combined_metrics_may_be_watched(toy_corpus, tmp_path):
    task = toy.make_task(toy_corpus)
    task.more_cv_sets = {"seen": task.training_set}
    task.combine = lambda metrics: {**metrics, "error": 100 - metrics["accuracy"]}
    record = run(task, tmp_path, "seen/error")[-1]
    assert record.cv == 100 - record.cv_figures["seen/accuracy"] != record.cv_figures["error"]


def test_loss_weights_do_not_reach_the_metrics(toy_corpus, tmp_path):
    records = run(toy.make_task(toy_corpus), tmp_path, "loss", loss_weights={"loss": 0})
    assert records[0].cv == records[2].cv > 0


@pytest.mark.parametrize(("divisible", "longest"), [(True, 40), (False, 120)])
def test_only_a_divisible_set_comes_in_pieces(toy_corpus, tmp_path, divisible, longest):
    task, lengths = toy.make_task(toy_corpus), []
    load, task.cv_set.divisible = task.cv_set.load, divisible
    task.cv_set.load = lambda examples: lengths.extend(examples.lengths) or load(examples)
    run(task, tmp_path, max_frames=40)
    assert max(lengths) == longest


def test_a_stop_ends_a_validation_early_and_loses_nothing(toy_corpus, tmp_path):
    task, stop, seen = toy.make_task(toy_corpus), StopRequest(), []
    validate = task.validate

    def stopping_once_trained(model, batch):
        if (tmp_path / "broken/checkpoints/iteration-001.pt").exists():
            seen.append(stop.make())
        return validate(model, batch)

    task.validate = stopping_once_trained
    assert not train_to_the_end(
        toy.make_trainer(task, tmp_path / "broken", stop=stop, max_frames=64)
    )
    assert len(seen) == 1
    for name in ("broken", "whole"):
        toy.train(toy.make_task(toy_corpus), tmp_path / name, max_frames=64)
    assert toy.outcome(tmp_path / "broken") == toy.outcome(tmp_path / "whole")
