import json
import logging
import multiprocessing
import os
import resource
import select
import signal
from collections import namedtuple
from typing import NamedTuple

import numpy as np
import pytest
import torch

import toy
import voices
from inline import train_to_the_end
from pyspeech.data.plans import Examples, Sampling, plan_iteration
from pyspeech.engine import loader as loading
from pyspeech.engine import shared_slots
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.loader import Loader
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Dataset
from pyspeech.errors import UserError
from pyspeech.schedule.history import History
from pyspeech.schedule.timings import Clocks, Timing, read_timings

CPU = torch.device("cpu")


class Parcel(NamedTuple):
    content: object


class Parcels(Dataset):
    def __init__(self, make):
        self.make = make

    def load(self, examples):
        return Parcel(self.make(int(examples.items[0])))


def parcels(make, count=8, workers=2):
    """What `make` gives for each number below `count`, called in the workers."""
    steps = (Examples(*np.array([[item], [0], [1000], [0]])) for item in range(count))
    for _, [parcel] in Loader(CPU, workers).load(Parcels(make), ((s, [s]) for s in steps)):
        yield parcel.content


@pytest.fixture(autouse=True)
def small_requests_and_no_worker_left(monkeypatch):
    monkeypatch.setattr(loading, "_REQUEST_FRAMES", 100)
    monkeypatch.setattr(loading, "_BUFFER_REQUEST_FRAMES", 100)
    before = multiprocessing.active_children()
    yield
    assert multiprocessing.active_children() == before


def loaded(task, workers, rank=0, ranks=1, batch_size=5):
    """The bytes of each example's features, for each step of two passes."""
    plan = plan_iteration(
        task.plan, len(task.training_set.names), Sampling(0, 1, batch_size, passes=2)
    )
    steps = ((step, step.share(rank, ranks).micro_batches(40)) for step in plan.examples)
    return [
        [
            row[:length].numpy().tobytes()
            for batch in batches
            for row, length in zip(batch.features, batch.lengths, strict=True)
        ]
        for _, batches in Loader(CPU, workers).load(task.training_set, steps, task.shuffle_buffer)
    ]


@pytest.mark.parametrize("kind", ["frames", "chunks", "crops"])
def test_any_numbers_of_workers_and_ranks_give_the_same_data(toy_corpus, tmp_path, kind):
    if kind == "crops":
        task, _ = voices.make_task(voices.write_features(tmp_path), augment={"time_masks": 1})
    else:
        task = toy.make_task(toy_corpus, chunk=1 if kind == "frames" else 16)
    size = 32 if kind == "frames" else 2  # With 2, one of three ranks has an empty share.
    expected = loaded(task, 0, batch_size=size)
    shares = [loaded(task, rank + 1, rank, 3, size) for rank in range(3)]
    assert [
        [row for share in step for row in share] for step in zip(*shares, strict=True)
    ] == expected


def test_with_workers_the_training_process_reads_no_archive(toy_corpus):
    task, here = toy.make_task(toy_corpus), []
    read = task.shuffle_buffer.read
    task.shuffle_buffer.read = lambda item: here.append(item) or read(item)
    steps = plan_iteration(task.plan, 10, Sampling(0, 1, 4))
    requests = ((step, [step]) for step in steps.examples)
    given = Loader(CPU, 2).load(task.training_set, requests, task.shuffle_buffer)
    assert len(list(given)) == steps.count
    assert not here


def test_a_run_resumed_with_other_workers_ends_as_an_unbroken_one(toy_corpus, tmp_path):
    def trainer(folder, workers, stop=None):
        task, schedule = toy.make_task(toy_corpus, dropout=0.2), {"max_iterations": 1}
        return toy.make_trainer(task, folder, None, schedule, stop, loading_workers=workers)

    assert train_to_the_end(trainer(tmp_path / "whole", 0))
    stopped = trainer(tmp_path / "parts", 2, stop := StopRequest())
    stopped.monitor.note_step = lambda step, *_: stop.make() if step == 2 else None
    assert not train_to_the_end(stopped)
    assert train_to_the_end(trainer(tmp_path / "parts", 1))
    assert toy.outcome(tmp_path / "parts") == toy.outcome(tmp_path / "whole")


def test_every_kind_of_field_arrives_whole():
    def make(item):
        grid = torch.arange(12.0).view(3, 4) + item
        return [grid.T, grid.bfloat16(), grid > 5, grid[0, 0], grid[:0], grid.long()[:, 1]], ["é"]

    for item, (tensors, words) in enumerate(list(parcels(make))):
        torch.testing.assert_close(tensors, make(item)[0], rtol=0, atol=0)
        assert words == ["é"]


def test_the_workers_are_processes_that_share_the_work_and_outlast_a_signal_to_stop():
    def make(item):
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            os.kill(os.getpid(), number)
        return os.getpid()

    processes = set(parcels(make, workers=3))
    assert len(processes - {os.getpid()}) == 3


def test_a_dead_worker_is_one_message():
    def make(item):
        return os.kill(os.getpid(), signal.SIGKILL) if item == 3 else item

    with pytest.raises(UserError, match=r"^a loading worker was killed by SIGKILL.*resume$"):
        list(parcels(make))


def test_workers_die_with_the_training_process():
    def train():
        next(loading_now := parcels(int, count=100))
        os.kill(os.getpid(), signal.SIGKILL)
        loading_now.close()

    reading, writing = os.pipe()
    process = multiprocessing.get_context("fork").Process(target=train)
    process.start()
    os.close(writing)  # Now only the process and its workers hold the pipe open.
    with open(reading, "rb") as pipe:
        assert select.select([pipe], [], [], 60)[0]
    process.join()
    assert process.exitcode == -signal.SIGKILL


def test_too_little_shared_memory_says_how_much_is_needed():
    def make(item):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        return torch.zeros(500_000)

    with pytest.raises(UserError, match=r"^too little shared memory.* about 11 MB.*--shm-size"):
        list(parcels(make))


def test_no_shared_memory_at_all_is_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr(shared_slots, "FOLDER", str(tmp_path / "absent"))
    with pytest.raises(UserError, match=r"absent: No such file.*loading_workers to 0"):
        list(parcels(int))


def test_a_fault_in_the_data_keeps_its_message_and_a_bug_its_type():
    def refuse(item):
        raise UserError(f"u{item} is damaged")

    with pytest.raises(UserError, match=r"^u0 is damaged$"):
        list(parcels(refuse))
    with pytest.raises(ZeroDivisionError):
        list(parcels(lambda item: 1 / item))
    with pytest.raises(UserError, match="cannot send its batch"):
        list(parcels(lambda item: namedtuple("Local", "item")(item)))


@pytest.mark.parametrize(
    ("device", "safe", "variables", "expected"),
    [
        ("cpu", True, {}, 0),
        ("cuda", False, {}, 0),
        ("cuda", True, {}, 23),
        ("cuda", True, {"LOCAL_WORLD_SIZE": "4"}, 5),
        ("cuda", True, {"LOCAL_WORLD_SIZE": "2", "SLURM_CPUS_ON_NODE": "8"}, 3),
        ("cuda", True, {"LOCAL_WORLD_SIZE": "2", "NSLOTS": "1"}, 0),
        ("cuda", True, {"NSLOTS": "96"}, 23),
    ],
)
def test_by_default_a_gpus_spare_cores_load(
    toy_corpus, monkeypatch, device, safe, variables, expected
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(24), raising=False)
    monkeypatch.setattr(os, "environ", variables)
    task = toy.make_task(toy_corpus)
    task.loads_in_workers = safe
    assert Loader.for_task(task, TrainSettings(), torch.device(device)).workers == expected
    assert Loader.for_task(task, TrainSettings(loading_workers=2), CPU).workers == 2


def test_waiting_counts_the_loading_and_not_the_training(monkeypatch):
    now = [0]
    monkeypatch.setattr(loading.time, "perf_counter", lambda: now[0])
    loader, step = Loader(CPU), Examples(*np.ones((4, 1), int))
    data = Parcels(lambda item: now.append(now.pop() + 1))
    for _, batches in loader.load(data, [(step, [step, step])] * 3):
        for _ in batches:
            now[0] += 100
    assert loader.waited == 6


def test_each_iteration_records_its_wait_and_a_long_one_has_a_remedy(toy_corpus, tmp_path, caplog):
    trainer = toy.train(toy.make_task(toy_corpus), tmp_path, schedule={"max_iterations": 1})
    assert [0 < timing.data_wait_share < 1 for timing in read_timings(tmp_path)] == [True] * 2
    record = History.read(tmp_path).records[-1]
    caplog.clear()
    for waited in (5, 60):
        timing = Timing.of(1, 0, [Clocks(100, 1, 2), Clocks(100, 1, waited)])
        trainer.monitor.note_iteration(record, 1, timing)
    [warning] = [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]
    assert warning.startswith("iteration 1 spent 60% of its time waiting for data")
    assert "train.loading_workers" in warning


def test_timings_from_before_waits_were_recorded_still_open(tmp_path):
    old = [{"iteration": 0, "seconds": 2.0, "length": 0, "cpu_seconds": 1.0}]
    record = {"iterations": old, "format": "timings", "version": 1}
    (tmp_path / "timings.json").write_text(json.dumps(record))
    assert read_timings(tmp_path) == [Timing(0, 2.0, 0, 1.0, None)]
