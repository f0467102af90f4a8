"""MMI and realignment, through the shipped training loop."""

from pathlib import Path

import numpy as np
import pytest
import torch

import tones
import toy
import workers
from inline import run_inline, train_to_the_end
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.realignment import load_alignments
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config
from pyspeech.schedule.history import History
from pyspeech.tasks.base.labels import Labels
from pyspeech.tasks.hybrid import mmi
from pyspeech.tasks.hybrid.settings import MmiSettings

OPENING = {"keep_rate_iterations": 3}


def best_states(name, utterance, scores):
    return None if utterance == "u001" else scores.argmax(1).astype(np.int32)


def make_task(corpus, align=best_states, before=(2,)):
    task = toy.make_task(corpus, sequence=MmiSettings(from_iteration=2, boost=0.1))
    task.realign_with(align, before)
    return task


def train(ranks, corpus, folder):
    toy.train(make_task(corpus), folder, ranks, OPENING, steps=4)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequence")
    toy.write_corpus(folder)
    train(None, folder, folder / "exp")
    return folder


def test_mmi_costs_nothing_before_its_iteration(toy_corpus, tmp_path, monkeypatch):
    monkeypatch.delattr(mmi, "loss")
    schedule, settings = {"max_iterations": 1}, {"steps": 2, "expensive_metrics_from": 2}
    toy.train(make_task(toy_corpus, before=()), tmp_path / "a", None, schedule, **settings)
    toy.train(toy.make_task(toy_corpus), tmp_path / "b", None, schedule, **settings)
    assert toy.outcome(tmp_path / "a") == toy.outcome(tmp_path / "b")


def test_mmi_trains_from_its_iteration_and_its_loss_falls(unbroken):
    records = History.read(unbroken / "exp").records[1:]
    assert [list(r.train_losses) for r in records] == [["loss"], ["loss", "mmi"], ["loss", "mmi"]]
    assert records[2].cv_figures["mmi"] < records[1].cv_figures["mmi"]


def test_the_priors_follow_the_new_labels(unbroken):
    rows, old = load_alignments(unbroken / "exp", 2)["train"], toy.make_task(unbroken)
    assert rows[0].tolist() != old.training_set.plain.labels(0).tolist()
    assert rows[1].tolist() == old.training_set.plain.labels(1).tolist()  # It failed to align.
    counts = np.bincount(np.concatenate(rows), minlength=toy.STATES)
    counts = counts.clip(0.01 * counts.mean())
    priors = toy.checkpoint(unbroken / "exp", "003")["model"]["log_priors"].exp()
    np.testing.assert_allclose(priors, counts / counts.sum(), rtol=1e-5)


def test_later_models_are_compared_with_the_accepted_one_on_the_new_labels(toy_corpus, tmp_path):
    # Iteration 2 is rejected. Iteration 1 then realigns, and scores 40 where it had 60.
    task = toy.with_accuracies(make_task(toy_corpus, before=(3,)), [10, 60, 50, 40, 39, 45])
    trainer = toy.train(task, tmp_path, None, {"max_iterations": 4}, steps=1)
    history = History.read(tmp_path)
    assert [r.accepted for r in history.records] == [True, True, False, False, True]
    assert history.best_iterations(3, trainer.schedule.settings) == [4, 1]
    earlier = History(history.records[:4]).best
    assert (earlier.iteration, earlier.cv) == (1, 40)


@pytest.mark.parametrize(
    "fatal", [("realign_together", 1), ("losses", 2), ("losses", 7), ("losses", 11)]
)
def test_a_killed_run_resumes_to_the_same_bits(unbroken, tmp_path, fatal):
    task, (method, calls) = make_task(unbroken), fatal
    work, left = getattr(task, method), iter(range(calls, -1, -1))

    def die_in_the_end(*arguments):
        if not next(left):
            raise KeyboardInterrupt
        return work(*arguments)

    setattr(task, method, die_in_the_end)
    with pytest.raises(KeyboardInterrupt):
        toy.train(task, tmp_path, None, OPENING, steps=4, checkpoint_steps=1)
    train(None, unbroken, tmp_path)
    assert toy.outcome(tmp_path) == toy.outcome(unbroken / "exp")


def test_a_request_to_stop_ends_a_realignment(toy_corpus, tmp_path):
    stop, seen = StopRequest(), []

    def align(name, utterance, scores):
        seen.append(utterance)
        stop.make()

    trainer = toy.make_trainer(make_task(toy_corpus, align), tmp_path, stop=stop, steps=1)
    assert not train_to_the_end(trainer)
    assert seen == ["u000"]


def test_two_ranks_agree_with_one(unbroken, tmp_path):
    workers.run(2, train, unbroken, tmp_path)
    folders = tmp_path, unbroken / "exp"
    for name in ("train", "dev"):
        two, one = (np.concatenate(load_alignments(folder, 2)[name]) for folder in folders)
        assert two.tolist() == one.tolist()
    two, one = (toy.checkpoint(folder, "003")["model"] for folder in folders)
    torch.testing.assert_close(two, one, atol=1e-3, rtol=0)


def test_the_custom_recipe_realigns_and_leaves_the_targets_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones.write_recipe_data(tmp_path, train=3, dev=2, test=1)
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text("aigu a i\ngrave g a\nmédium m i\n", encoding="utf-8")
    experiment = run_inline(
        tmp_path,
        "small",
        (Path(__file__).parents[2] / "egs/custom/conf/hybrid.yaml").read_text(),
        f"targets.lexicon={lexicon}",
        "targets.flat_start={rounds: 1, tied_rounds: 1, steps: 2, width: 8}",
        *("model.width=8", "train.steps=2", "train.batch_size=2", "schedule.max_iterations=2"),
        *("realign_before=[2]", "mmi.from_iteration=2", "train.expensive_metrics_from=2"),
    )
    shared = Labels.open(next(tmp_path.glob("data/targets/*/train")))
    old, new = list(map(shared.read, shared.lengths)), load_alignments(experiment, 2)["train"]
    assert list(map(len, old)) == list(map(len, new))
    assert np.concatenate(old).tolist() != np.concatenate(new).tolist()
    assert History.read(experiment).best.cv_figures["mmi"] > 0


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mmi": {"from_iteration": 1}}, "chunks.length from 8 to 1000, not 1"),
        ({"mmi": {"boost": 0.1}}, "from_iteration"),
        ({"train": {"loss_weights": {"mmi": 2}}}, "MMI has weight 1"),
        ({"realign_before": [1]}, "realign_before"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, message):
    with pytest.raises(UserError, match=message):
        make_config(values, "test", Path.cwd())
