"""Gradients are summed in buckets during the backward pass, whichever parameters take part."""

import pytest
import torch

import bucket_scenarios
import toy
import workers
from bucket_scenarios import LAYERS, Chain, thaw_the_encoder
from pyspeech.errors import UserError

ALL = (0, 1, 2, 3)
STEPS = {
    "equal shares": [[ALL], [ALL], [ALL]],
    "micro-batches, and an empty share": [[ALL, ALL], [ALL], []],
    "layers that only some ranks or passes use": [[(0, 3)], [ALL, (1,)], [(2,)]],
    "layers in another order, or twice": [[(3, 2, 1, 0)], [(0, 3, 3)], [ALL]],
    "a layer that none uses, after a step that did": [[(0, 1, 2)], [], [(0, 1)]],
}


@pytest.fixture(scope="module")
def by_rank():
    found = workers.run(3, bucket_scenarios.gradients, list(STEPS.values()))
    return [dict(zip(STEPS, steps, strict=True)) for steps in found]


@pytest.mark.parametrize("step", STEPS)
def test_every_rank_gets_the_gradient_of_plain_torch(by_rank, step):
    torch.manual_seed(0)
    model = Chain().build_model()
    losses = [Chain().losses(model, x)["loss"].total for share in STEPS[step] for x in share]
    mean = torch.stack(losses).mean()
    expected = torch.autograd.grad(mean, list(model.parameters()), materialize_grads=True)
    for rank in by_rank:
        torch.testing.assert_close(rank[step][0], list(expected))
        assert all(map(torch.equal, rank[step][0], by_rank[0][step][0]))


def test_later_layers_are_sent_before_the_last_backward_pass_reaches_the_first(by_rank):
    last_pass = [*["sent"] * (LAYERS - 1), "first layer", "sent"]
    assert by_rank[0]["equal shares"][1] == last_pass
    accumulating, _, idle = (rank["micro-batches, and an empty share"][1] for rank in by_rank)
    assert accumulating == ["first layer", *last_pass]
    assert idle == ["sent"] * LAYERS


def test_a_gradient_that_comes_after_its_bucket_left_is_refused():
    for message in workers.run(2, bucket_scenarios.share_a_layer_between_reentrant_checkpoints):
        assert "use_reentrant=False" in message


def test_a_resumed_run_has_the_bits_of_an_unbroken_one(toy_corpus, tmp_path):
    workers.run(3, bucket_scenarios.train_with_and_without_a_stop, toy_corpus, tmp_path)
    assert toy.outcome(tmp_path / "resumed") == toy.outcome(tmp_path / "unbroken")


@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "muon", "rmsprop"])
def test_a_part_that_the_task_freezes_is_not_even_decayed_until_it_thaws(
    toy_corpus, tmp_path, optimizer
):
    task = thaw_the_encoder(toy.make_task(toy_corpus), 2)
    schedule = {"name": "constant", "max_iterations": 2}
    settings = {"weight_decay": 0.1, "steps": 2, "frozen": ["encoder.norm"]}
    toy.train(task, tmp_path, None, schedule, optimizer=optimizer, **settings)
    first, second, third = (toy.checkpoint(tmp_path, f"00{n}")["model"] for n in range(3))
    assert not first["output.weight"].equal(second["output.weight"])
    name = "encoder.project.weight"
    assert first[name].equal(second[name]) and not second[name].equal(third[name])
    assert first["encoder.norm.weight"].equal(third["encoder.norm.weight"])


def test_thawing_what_was_built_frozen_is_refused(toy_corpus, tmp_path):
    task = thaw_the_encoder(toy.make_task(toy_corpus), 1)
    model = task.build_model()
    model.encoder.requires_grad_(False)
    task.build_model = lambda: model
    with pytest.raises(UserError, match=r"thaws encoder\..*freeze it in begin_iteration"):
        toy.make_trainer(task, tmp_path)
