import copy

import numpy as np
import pytest
import torch
from torch import nn

import toy
from pyspeech.data.plans import Examples, LengthBuckets, Sampling, plan_iteration
from pyspeech.engine.learner import Learner
from pyspeech.engine.memory import largest_batches
from pyspeech.engine.settings import TrainSettings
from pyspeech.errors import UserError


def run_out(*_):
    raise torch.OutOfMemoryError("CUDA out of memory")


def test_the_fullest_and_the_longest_batch_are_found_at_the_end_of_a_sorted_iteration():
    lengths = np.array([9] * 10 + [25] * 4 + [70])
    steps = plan_iteration(LengthBuckets(lengths, "frames", 1), 15, Sampling(0, 1, 100)).examples
    found = largest_batches(steps, max_frames=100)
    assert [each.lengths.tolist() for each in found] == [[25] * 4, [70]]


def test_a_trial_leaves_no_trace(toy_corpus):
    task = toy.make_task(toy_corpus)
    model = task.build_model()
    model.output = nn.Sequential(nn.BatchNorm1d(16), model.output)
    task.build_model = lambda: model
    learner = Learner(task, TrainSettings(), 0, torch.device("cpu"))
    before = copy.deepcopy(model.state_dict())
    examples = Examples(*(np.array([value]) for value in (0, 0, 16, 0)))
    learner.try_batch(task.training_set.load(examples), task.counts(examples))
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize("place", ["forward", "backward", "optimiser"])
def test_running_out_of_memory_gives_a_remedy_that_resumes(toy_corpus, tmp_path, place):
    schedule = {"max_iterations": 1}
    trainer = toy.make_trainer(toy.make_task(toy_corpus), tmp_path, None, schedule, steps=2)
    trainer.start()
    {
        "forward": trainer.model.register_forward_hook,
        "backward": trainer.model.output.weight.register_hook,
        "optimiser": trainer.learner.optimizer.register_step_pre_hook,
    }[place](run_out)
    with pytest.raises(UserError, match=r"ran out of memory.* --set train\.max_frames=4096"):
        trainer.train(trainer.state)
    changed = {"steps": 2, "max_frames": 4096, "precision": "fp16"}
    assert toy.train(toy.make_task(toy_corpus), tmp_path, None, schedule, **changed).history.steps
