import itertools
import random
import signal
from pathlib import Path

import pytest
import torch

import scenarios
import toy
import workers
from inline import train_to_the_end
from pyspeech.engine import checkpoints
from pyspeech.errors import UserError
from pyspeech.schedule.history import History


def killed(size, *arguments):
    with workers.started(size, scenarios.train_until_killed, *arguments) as (processes, _):
        return -signal.SIGKILL in workers.wait(processes)


def files(folder):
    return sorted(path.name for path in (folder / "checkpoints").iterdir())


@pytest.mark.slow
def test_killed_at_each_write_a_run_ends_as_an_unbroken_one(toy_corpus, tmp_path):
    whole = tmp_path / "whole"
    [writes] = workers.run(1, scenarios.train_until_killed, toy_corpus, whole)
    assert {record.accepted for record in History.read(whole).records[1:]} == {True, False}
    assert writes > 40
    for write in range(writes):
        folder = tmp_path / str(write)
        assert killed(1, toy_corpus, folder, write)
        workers.run(1, scenarios.train_until_killed, toy_corpus, folder)
        assert toy.outcome(folder) == toy.outcome(whole), f"killed at write {write}"
        assert files(folder) == files(whole)


@pytest.mark.parametrize(
    ("size", "settings"),
    [(1, {}), (3, {}), (1, scenarios.CONTROLLED)],
    ids=["1", "3", "controlled"],
)
def test_killed_at_20_random_moments_a_run_ends_as_an_unbroken_one(
    toy_corpus, tmp_path, size, settings
):
    def finish(folder):
        workers.run(size, scenarios.train_until_killed, toy_corpus, folder, None, None, settings)

    finish(tmp_path / "whole")
    chance, kills = random.Random(size), 0
    for attempt in itertools.count():
        folder = tmp_path / str(attempt)
        while kills < 20 and killed(
            size,
            toy_corpus,
            folder,
            None,
            (chance.randrange(size), chance.randrange(10), chance.uniform(0, 0.02)),
            settings,
        ):
            kills += 1
        finish(folder)
        assert toy.outcome(folder) == toy.outcome(tmp_path / "whole")
        if kills == 20:
            break


def test_resumed_on_other_numbers_of_processes_a_run_sees_the_same_data(toy_corpus, tmp_path):
    def run(size, folder, stop_after):
        settings = {"schedule": {"keep_rate_iterations": 3}}
        results = workers.run(size, scenarios.record_data, toy_corpus, folder, stop_after, settings)
        assert {finished for finished, _ in results} == {stop_after is None}
        steps = zip(*(steps for _, steps in results), strict=True)
        return [list(itertools.chain(*shares)) for shares in steps]

    whole = run(1, tmp_path / "whole", None)
    parts = [run(size, tmp_path / "parts", stop) for size, stop in ((2, 3), (3, 7), (1, None))]
    assert [len(steps) for steps in parts[:2]] == [3, 7]
    assert list(itertools.chain(*parts)) == whole


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({}, [7]),
        ({"checkpoint_steps": 3}, [3, 6, 7]),
        ({"checkpoint_seconds": 1e-9}, [1, 2, 3, 4, 5, 6, 7]),
    ],
)
def test_checkpoints_come_by_step_and_by_time(toy_corpus, tmp_path, settings, steps):
    trainer = toy.make_trainer(
        toy.make_task(toy_corpus), tmp_path, schedule={"max_iterations": 1}, steps=7, **settings
    )
    saved, save = [], trainer.checkpoints.save
    trainer.checkpoints.save = lambda n, state: (saved.append(state.running.steps), save(n, state))
    train_to_the_end(trainer)
    assert saved == [0, *steps]


OPENING = {"keep_rate_iterations": 3}


@pytest.fixture
def unbroken(toy_corpus, tmp_path):
    workers.run(1, scenarios.train, toy_corpus, tmp_path / "whole", {"schedule": OPENING})
    return toy.outcome(tmp_path / "whole")


@pytest.fixture
def two_iterations(toy_corpus, tmp_path):
    settings = {"schedule": {**OPENING, "max_iterations": 2}}
    workers.run(1, scenarios.train, toy_corpus, tmp_path / "run", settings)
    return tmp_path / "run"


def test_a_full_disk_is_named_and_costs_no_model(toy_corpus, two_iterations, unbroken):
    folder, settings = two_iterations, {"schedule": OPENING}
    before = toy.outcome(folder), files(folder)
    [message] = workers.run(1, scenarios.train_on_a_full_disk, toy_corpus, folder, settings)
    assert message == f"{folder}/checkpoints/iteration-003.pt: File too large"
    assert (toy.outcome(folder), files(folder)) == before
    workers.run(1, scenarios.train, toy_corpus, folder, settings)
    assert toy.outcome(folder) == unbroken


def test_a_cut_unfinished_checkpoint_restarts_its_iteration(toy_corpus, two_iterations, caplog):
    folder = two_iterations / "checkpoints"
    (folder / "iteration-003.pt").write_bytes((folder / "iteration-002.pt").read_bytes()[:999])
    history = toy.train(toy.make_task(toy_corpus), two_iterations, schedule=OPENING).history
    assert "iteration-003.pt is cut short or damaged; iteration 3 starts again" in caplog.text
    assert len(history.records) == 4


@pytest.mark.parametrize("damage", ["cut", "flipped", "gone"])
def test_a_damaged_accepted_checkpoint_is_named_with_a_way_back(
    toy_corpus, two_iterations, unbroken, damage
):
    path = two_iterations / "checkpoints/iteration-002.pt"
    content = path.read_bytes()
    weights = toy.checkpoint(two_iterations, "002")["model"]["output.weight"].numpy().tobytes()
    path.write_bytes(content[:-99] if damage == "cut" else content.replace(weights, weights[::-1]))
    if damage == "gone":
        path.unlink()
    with pytest.raises(UserError, match=r"iteration-002.pt is .* lines after iteration 1 from"):
        toy.train(toy.make_task(toy_corpus), two_iterations, schedule=OPENING)

    history = two_iterations / "history.jsonl"
    history.write_text("".join(history.read_text().splitlines(keepends=True)[:2]))
    workers.run(1, scenarios.train, toy_corpus, two_iterations, {"schedule": OPENING})
    assert toy.outcome(two_iterations) == unbroken


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(checkpoints.FORMAT.tag({"model": Toucher()}), tmp_path / "bad.pt")
    with pytest.raises(UserError, match="damaged"):
        checkpoints.load_tensors(tmp_path / "bad.pt", checkpoints.FORMAT)
    assert not (tmp_path / "ran").exists()
