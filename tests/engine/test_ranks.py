import os
import resource
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import scenarios
import toy
import workers
from pyspeech.data.plans import Sampling, plan_iteration
from pyspeech.engine.checkpoint_triggers import STOP_VARIABLE
from pyspeech.engine.distributed.launch import environment_on_one_machine
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.errors import UserError
from pyspeech.schedule.history import History


def plain_torch(corpus, batch_size):
    """The same gradient and CV metrics from whole batches and single utterances."""
    task = toy.make_task(corpus, chunk=100)
    torch.manual_seed(0)
    model = task.build_model()
    batch = task.training_set.load(
        next(plan_iteration(task.plan, 10, Sampling(0, 1, batch_size)).examples)
    )
    logits = model(batch.features, batch.lengths).flatten(0, 1)
    F.cross_entropy(logits, batch.labels.flatten(), ignore_index=-1).backward()
    gradient = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])

    utterances = [task.cv_set.utterance(item) for item in range(len(task.cv_set.names))]
    logits = torch.cat(
        [model(torch.tensor(x[None]), torch.tensor([len(x)]))[0] for x, _ in utterances]
    )
    labels = torch.tensor(np.concatenate([labels for _, labels in utterances])).long()
    accuracy = 100 * (logits.argmax(-1) == labels).double().mean().item()
    return gradient.numpy(), {"loss": F.cross_entropy(logits, labels).item(), "accuracy": accuracy}


@pytest.mark.parametrize(("batch_size", "max_frames"), [(5, 8192), (5, 40), (2, 8192)])
def test_any_number_of_processes_gives_the_same_gradient_and_cv(toy_corpus, batch_size, max_frames):
    gradient, metrics = plain_torch(toy_corpus, batch_size)
    alone = None
    for size in (1, 2, 3):
        results = workers.run(size, scenarios.gradient_and_cv, toy_corpus, batch_size, max_frames)
        alone = alone or results[0][1]
        for found, cv, _ in results:
            np.testing.assert_allclose(found, gradient, atol=1e-6, rtol=0)
            assert cv == alone == pytest.approx(metrics, abs=1e-5)
    shares = [frames for _, _, frames in results]
    assert len(set(shares)) > 1
    assert (0 in shares) == (batch_size == 2)


@pytest.mark.parametrize(("size", "through_memory"), [(2, True), (2**21 + 5, True), (7, False)])
def test_a_vector_of_any_length_is_summed_over_ranks(size, through_memory):
    for found in workers.run(3, scenarios.all_reduce, size, through_memory):
        assert (found == np.arange(size) % 1000 * 6).all()


def test_whole_runs_agree_on_one_and_three_processes(toy_corpus, tmp_path):
    # With a batch of two, one rank has no work at any step of the first iteration.
    settings = {"optimizer": "sgd", "batch_size": 2}
    [alone] = workers.run(1, scenarios.train, toy_corpus, tmp_path / "1", settings)
    for weights in workers.run(3, scenarios.train, toy_corpus, tmp_path / "3", settings):
        np.testing.assert_allclose(weights, alone, atol=1e-4)


def test_noise_and_step_counts_agree_on_one_and_two_processes(toy_corpus, tmp_path):
    settings = {**scenarios.CONTROLLED, "optimizer": "sgd", "max_steps": 30}
    [alone] = workers.run(1, scenarios.train, toy_corpus, tmp_path / "1", settings)
    for weights in workers.run(2, scenarios.train, toy_corpus, tmp_path / "2", settings):
        np.testing.assert_allclose(weights, alone, atol=1e-5)


def test_nan_on_one_rank_skips_the_step_on_all(toy_corpus, tmp_path):
    first, second = workers.run(2, scenarios.train_with_nan, toy_corpus, tmp_path, {2, 5})
    assert np.isfinite(first).all()
    assert (first == second).all()
    assert [record.skipped_steps for record in History.read(tmp_path).records] == [0, 2, 0, 0]


def test_lasting_nan_stops_all_ranks_with_the_utterances(toy_corpus, tmp_path):
    for message in workers.run(2, scenarios.train_with_nan, toy_corpus, tmp_path, range(3, 999)):
        assert "25 steps in a row" in message
        assert "held u00" in message
    assert len(History.read(tmp_path).records) == 1


def test_no_room_for_shared_memory_names_the_folder_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv(STOP_VARIABLE, str(tmp_path / "stop"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with (
            pytest.raises(UserError, match="share 4 MB there; set TMPDIR"),
            Ranks().shared_memory(2**20),
        ):
            pass
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


LIST_THREADS_AT_THE_END = """
from pathlib import Path
import torch
from pyspeech.engine.distributed.ranks import joining

with joining():
    torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
print(*(name.read_text() for name in Path("/proc/self/task").glob("*/comm")))
"""


@pytest.mark.slow
def test_no_thread_of_gloo_is_left_to_abort_the_exit(tmp_path):
    """In new interpreters, since the order of imports matters."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", LIST_THREADS_AT_THE_END],
            env={**os.environ, **environment_on_one_machine(rank, 2, str(tmp_path))},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    threads = [process.communicate(timeout=180)[0] for process in processes]
    assert all(names and "gloo" not in names for names in threads)
