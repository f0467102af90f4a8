"""The tiny demo through real schedulers."""

import pytest

from recipes import Recipe, eventually, history, results

pytestmark = pytest.mark.cluster

TRAINING = ("--stage", 3, "--stop-stage", 3, "--set", "model.dropout=0", "--set", "train.steps=150")


@pytest.fixture
def prepared(slurm, tmp_path):
    recipe = Recipe.tiny_demo(tmp_path / "demo")
    recipe.run("--stop-stage", 2)
    return recipe


def test_the_demo_runs_end_to_end(scheduler, tmp_path):
    recipe = Recipe.tiny_demo(tmp_path / "ma démo")
    output = recipe.run("--cmd", f"{scheduler.wrapper} --mem 1G", "--nproc", 2, "--nj", 2)
    assert "on 2 CPU processes" in output
    assert "iteration  3 |" in output
    assert results(recipe.folder / "exp/hybrid")["test"]["wer"] < 40
    assert (recipe.folder / "exp/hybrid/q/3_train.sh").exists()


def test_two_nodes_train_as_two_local_processes_do_even_when_requeued(slurm, prepared):
    local, nodes = prepared.folder / "exp/local", prepared.folder / "exp/nodes"
    prepared.run(*TRAINING, "--exp", local, "--nproc", 2)
    with prepared.started(*TRAINING, "--exp", nodes, "--cmd", "slurm.py", "--nodes", 2) as shell:
        eventually(lambda: history(nodes))
        slurm.warn()
        slurm.skip_hold()
        output = shell.communicate(timeout=300)[0]
    assert shell.returncode == 0, output
    assert output.count("on 2 CPU processes") == 2
    assert "Resuming iteration" in output
    for name in ("history.jsonl", "final/model.pt"):
        assert (nodes / name).read_bytes() == (local / name).read_bytes()


def test_sigterm_saves_and_requeues_but_scancel_only_saves(slurm, prepared):
    experiment = prepared.folder / "exp/hybrid"
    endless = (*TRAINING, "--set", "train.steps=1000000", "--cmd", "slurm.py")
    checkpoint, log = experiment / "checkpoints/iteration-001.pt", experiment / "log/3_train.log"
    with prepared.started(*endless) as shell:
        eventually(lambda: history(experiment))
        slurm.warn("TERM")
        slurm.skip_hold()
        assert checkpoint.exists()
        eventually(lambda: "Resuming iteration 1" in log.read_text())
        before = checkpoint.read_bytes()
        slurm.cancel(slurm.job())
        output = shell.communicate(timeout=120)[0]
    assert shell.returncode == 1, output
    assert checkpoint.read_bytes() != before
    assert not slurm.jobs("--states=PENDING")
