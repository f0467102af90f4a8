import warnings

import numpy as np
import pytest
import torch

import scenarios
import toy
import workers
from pyspeech.data.plans import Sampling
from pyspeech.engine.distributed.ranks import Ranks, joining
from pyspeech.engine.learner import Learner
from pyspeech.engine.prefetch import pin_memory
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.training_pass import RunningTotals, TrainingPass
from pyspeech.tasks.hybrid.task import Frames

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]

GPU = Ranks(device=torch.device("cuda", 0))


def test_a_gpu_is_chosen_by_itself():
    with joining() as ranks:
        assert ranks.device == GPU.device


@pytest.mark.parametrize(
    "settings",
    [{}, {"precision": "bf16"}, {"precision": "fp16"}, {"compile": True}, {"parallel": "async"}],
    ids=str,
)
def test_training_learns(toy_corpus, tmp_path, settings):
    assert (
        toy.train(toy.make_task(toy_corpus), tmp_path, GPU, **settings).history.last_accepted.cv
        > 70
    )


def test_a_run_moves_between_gpu_and_cpu(toy_corpus, tmp_path):
    for limit, ranks in enumerate((GPU, Ranks(), GPU), 1):
        trainer = toy.train(toy.make_task(toy_corpus), tmp_path, ranks, {"max_iterations": limit})
    assert trainer.history.last_accepted.cv > 70


def test_batches_are_pinned():
    batch = Frames(torch.zeros(2), torch.zeros(2), torch.zeros(2), 2)
    assert pin_memory(batch, GPU.device).features.is_pinned()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"precision": "fp16"},
        {"optimizer": "radam", "weight_noise": 0.01, "loss_weights": {"loss": 0.5}},
        {"optimizer": "rmsprop", "frozen": ["output"]},
        {"precision": "fp16", "sgd_from": 2, "sgd_learning_rate": 0.1},
    ],
    ids=str,
)
def test_the_host_waits_once_a_step(toy_corpus, options):
    settings = TrainSettings(**{"optimizer": "adamw", "clip_norm": 1, **options})
    learner = Learner(toy.make_task(toy_corpus), settings, 0, GPU.device)

    def train(iteration):
        steps = TrainingPass(learner, GPU, Sampling(0, iteration, 4, steps=20), lambda done: 1e-3)
        list(steps.run(RunningTotals(), lambda step: False))

    train(1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            train(2)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(warning.message) for warning in caught) == 20


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_give_one_gpus_gradient(toy_corpus):
    [(alone, _, _)] = workers.run(1, scenarios.gradient_and_cv, toy_corpus, 5, 8192, gpus=True)
    for gradient, _, _ in workers.run(2, scenarios.gradient_and_cv, toy_corpus, 5, 8192, gpus=True):
        np.testing.assert_allclose(gradient, alone, atol=1e-3)
