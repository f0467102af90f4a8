import copy

import pytest
import torch
from torch import nn

import toy
from inline import train_to_the_end
from pyspeech.data.plans import Sampling
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.training_pass import RunningTotals, TrainingPass
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config


@pytest.fixture
def task(toy_corpus):
    return toy.make_task(toy_corpus)


def make_learner(task, **settings):
    return Learner(task, TrainSettings(**settings), 0, torch.device("cpu"))


def step(learner, iteration=1, rate=0.1):
    """Take one step, and give each parameter's gradient and change."""
    before = copy.deepcopy(learner.model.state_dict())
    one = TrainingPass(learner, Ranks(), Sampling(0, iteration, 4, steps=1), lambda done: rate)
    list(one.run(RunningTotals(), lambda step: False))
    named = dict(learner.model.named_parameters())
    gradients = {name: p.grad.clone() for name, p in named.items() if p.grad is not None}
    return gradients, {name: p.detach() - before[name] for name, p in named.items()}


def scaled(tensors, factor):
    return {name: factor * tensor for name, tensor in tensors.items()}


@pytest.mark.parametrize(
    ("optimizer", "kind", "options"),
    [
        ("nesterov", torch.optim.SGD, {"momentum": 0.8, "nesterov": True}),
        ("radam", torch.optim.RAdam, {"betas": (0.8, 0.999)}),
        ("rmsprop", torch.optim.RMSprop, {"momentum": 0.8}),
    ],
)
def test_optimisers_move_as_torchs_own(task, optimizer, kind, options):
    learner = make_learner(task, optimizer=optimizer, momentum=0.8)
    twin = learner.model.output.weight.detach().clone()
    reference = kind([twin], lr=0.01, **options)
    for iteration in (1, 2, 3):
        twin.grad = step(learner, iteration, 0.01)[0]["output.weight"]
        reference.step()
    torch.testing.assert_close(learner.model.output.weight, twin)


def test_muon_moves_matrices_as_torchs_muon_and_the_rest_as_adamw(task):
    learner = make_learner(task, optimizer="muon", momentum=0.8, weight_decay=0.5)
    layer = learner.model.output
    start, twin = copy.deepcopy(layer), copy.deepcopy(layer)
    like_ours = {"ns_steps": 4, "adjust_lr_fn": "match_rms_adamw"}
    references = [
        torch.optim.Muon([twin.weight], 0.01, weight_decay=0.5, momentum=0.8, **like_ours),
        torch.optim.AdamW([twin.bias], 0.01, betas=(0.8, 0.999), weight_decay=0),
    ]
    for iteration in (1, 2, 3):
        gradients = step(learner, iteration, 0.01)[0]
        twin.weight.grad, twin.bias.grad = gradients["output.weight"], gradients["output.bias"]
        for reference in references:
            reference.step()
        learner.restore(copy.deepcopy(learner.state()))
    torch.testing.assert_close(layer.bias, twin.bias)
    # torch's works in bfloat16.
    assert (layer.weight - twin.weight).norm() < 0.05 * (twin.weight - start.weight).norm()


def test_muon_leaves_a_matrix_that_has_lost_its_gradient(task):
    learner = make_learner(task, optimizer="muon", loss_weights={"loss": {1: 1, 2: 0}})
    assert step(learner, 1)[1]["output.weight"].any()
    assert not step(learner, 2)[1]["output.weight"].any()


def test_a_sparse_gradient_is_taken_as_a_dense_one(task):
    learner = make_learner(task)

    def make_sparse(weight):
        weight.grad = weight.grad.to_sparse()

    learner.model.output.weight.register_post_accumulate_grad_hook(make_sparse)
    torch.testing.assert_close(step(learner)[0], step(make_learner(task))[0])


def test_the_innermost_rate_factor_applies(task):
    gradients, changes = step(make_learner(task, rate_factors={"output": 3, "output.bias": 0.5}))
    for name, gradient in gradients.items():
        factor = {"output.weight": 3, "output.bias": 0.5}.get(name, 1)
        torch.testing.assert_close(changes[name], -0.1 * factor * gradient)


def test_a_frozen_part_keeps_its_weights_and_statistics(task):
    model = task.build_model()
    norm = nn.BatchNorm1d(16)  # Any axis will do: a chunk has 16 frames.
    model.output = nn.Sequential(norm, model.output)
    task.build_model = lambda: model
    _, changes = step(make_learner(task, frozen=["output"], weight_decay=0.1))
    assert {name.split(".")[0] for name, change in changes.items() if change.any()} == {"encoder"}
    assert not norm.running_mean.any()


def test_the_switch_to_plain_sgd_holds_across_a_rejection_and_a_restart(toy_corpus, tmp_path):
    for limit, accuracies in ((2, [1.0, 30.0, 20.0]), (4, [40.0, 50.0])):
        task = toy.with_accuracies(toy.make_task(toy_corpus), accuracies)
        settings = {"sgd_from": 2, "sgd_learning_rate": 0.5, "steps": 1}
        trainer = toy.make_trainer(task, tmp_path, None, {"max_iterations": limit}, **settings)
        train_to_the_end(trainer)
    rates = [record.learning_rate for record in trainer.history.records[1:]]
    assert rates == pytest.approx([0.02, 0.5, 0.4, 0.31])
    before, after = (toy.checkpoint(tmp_path, name)["model"] for name in ("003", "004"))
    for name, parameter in trainer.learner.model.named_parameters():
        torch.testing.assert_close(after[name] - before[name], -0.31 * parameter.grad)


def test_weight_noise_reaches_the_gradient_from_its_iteration_but_not_the_weights(task):
    learner, seen = make_learner(task, weight_noise=0.1, weight_noise_from=2), []

    def flat():
        return torch.cat([parameter.detach().flatten() for parameter in learner.parameters])

    learner.model.register_forward_hook(lambda *_: seen.append(flat()))
    clean = flat()
    for iteration in (1, 2, 3):
        step(learner, iteration, rate=0.0)
    assert torch.equal(seen[0], clean)
    assert (seen[1] - clean).std().item() == pytest.approx(0.1, rel=0.15)
    assert not torch.equal(seen[1], seen[2])
    assert torch.equal(flat(), clean)


@pytest.mark.parametrize(
    ("weights", "iteration", "expected"),
    [
        ({}, 1, 0.25),
        ({"loss": 3}, 5, 3),
        *(({"loss": {6: 0, 2: 2}}, n, w) for n, w in ((1, 2), (3, 1.5), (9, 0))),
    ],
)
def test_losses_are_weighed_by_the_task_unless_the_settings_say(task, weights, iteration, expected):
    plain, _ = step(make_learner(task), iteration)
    task.loss_weights = lambda: {"loss": 0.25}
    weighed, _ = step(make_learner(task, loss_weights=weights), iteration)
    torch.testing.assert_close(weighed, scaled(plain, expected))


def test_caps_keep_to_the_first_items(task, tmp_path):
    seen = {task.training_set: set(), task.cv_set: set()}
    for data, items in seen.items():
        data.load = lambda examples, load=data.load, items=items: (
            items.update(examples.items.tolist()) or load(examples)
        )
    toy.train(task, tmp_path, None, {"max_iterations": 1}, max_training_items=3, max_cv_items=2)
    assert list(seen.values()) == [{0, 1, 2}, {0, 1}]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frozen": ["encode"]}, "train.frozen: the model has no encode; did you mean encoder"),
        ({"frozen": ["encoder", "output"]}, "no part of the model is left"),
        ({"rate_factors": {"outpt": 2}}, "train.rate_factors: .* did you mean output"),
        ({"loss_weights": {"los": 2}}, "train.loss_weights: .* did you mean loss"),
    ],
)
def test_a_wrong_name_is_refused_with_the_nearest(task, settings, message):
    with pytest.raises(UserError, match=message):
        step(make_learner(task, **settings))


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"optimizer": "nesterov", "momentum": 0}, "needs a momentum"),
        ({"sgd_from": 3}, "both sgd_from and sgd_learning_rate"),
        ({"histograms": True}, "set train.tensorboard too"),
        ({"loss_weights": {"ctc": {}}}, "train.loss_weights.ctc: .* at least 1 item"),
        ({"tensorboard": True}, r"train.tensorboard: .* 'pyspeech\[tensorboard\]'"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, monkeypatch, train, message):
    monkeypatch.setattr("pyspeech.engine.settings.find_spec", lambda name: None)
    with pytest.raises(UserError, match=message):
        make_config({"train": train}, "conf", tmp_path)
