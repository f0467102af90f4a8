"""The choice of GPUs, with a stand-in for nvidia-smi."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from pyspeech.jobs import gpus


@pytest.fixture(autouse=True)
def four_gpus(program):
    """GPU 0 is busy with another user's work, and GPU 1 drives a screen."""
    listing = (
        f"printf 'GPU %s: NVIDIA H100 (UUID: GPU-{os.urandom(8).hex()}-%s)\\n' 0 a 1 b 2 c 3 d"
    )
    memory = "printf '%s, %s\\n' 0 70000 1 300 2 0 3 0"
    program("nvidia-smi", f'if [ "$1" = -L ]; then {listing}; else {memory}; fi')


def taken(count):
    with gpus.taking(count) as chosen:
        return chosen.get(gpus.VISIBLE)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("--mem 4G -p gpu -l hostname=g5", 0),
        ("--gpu 0", 0),
        ("--gpu 2", 2),
        ("--gpu=a100:2", 2),
        ("--gres=gpu:v100:4", 4),
        ("--gpus-per-node=8", 8),
        ("-G 3", 3),
        ("-l mem_free=4G,gpu=1", 1),
        ("-q g.q -l g=1", 1),
    ],
)
def test_the_ways_to_ask_for_gpus(options, count):
    assert gpus.requested(options.split()) == count


@pytest.mark.parametrize(
    ("variables", "count", "visible"),
    [
        ({}, 0, ""),
        ({}, 1, "2"),
        ({}, 3, "1,2,3"),
        ({}, 5, "0,1,2,3"),
        ({"CUDA_VISIBLE_DEVICES": "0"}, 1, "0"),
        ({"CUDA_VISIBLE_DEVICES": "0"}, 0, "0"),
        ({"CUDA_VISIBLE_DEVICES": "0,1"}, 1, "1"),
        ({"CUDA_VISIBLE_DEVICES": ""}, 1, ""),
        ({"CUDA_VISIBLE_DEVICES": "NoDevFiles"}, 1, "2"),
        ({"CUDA_VISIBLE_DEVICES": "NoDevFiles"}, 0, ""),
        ({"SGE_HGR_gpu": "0 3"}, 2, "0,3"),
        ({"SGE_HGR_gpu": "gpu1"}, 1, "1"),
        ({"SGE_HGR_gpu": "GPU-8f6e-1234"}, 1, "GPU-8f6e-1234"),
        ({"SGE_HGR_gpu": "4 5 6 7"}, 4, "0,1,2,3"),  # A cgroup shows the job only its own.
        ({"SGE_HGR_gpu": "3", "CUDA_VISIBLE_DEVICES": "0"}, 1, "0"),
    ],
    ids=str,
)
def test_a_job_takes_what_it_was_given_or_else_the_emptiest(variables, count, visible, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert taken(count) == visible


def test_jobs_that_start_together_spread_out_and_give_their_gpus_back():
    with ExitStack() as jobs:
        chosen = [jobs.enter_context(gpus.taking(1))[gpus.VISIBLE] for _ in range(6)]
    assert chosen == ["2", "3", "1", "0", "2", "3"]
    assert taken(1) == "2"


def test_without_a_driver_nothing_is_chosen(program):
    program("nvidia-smi", "echo NVIDIA-SMI has failed; exit 9")
    assert taken(1) is None


@pytest.mark.parametrize(
    ("options", "seen"),
    [(["--gpu", 2], ["2,3", "0,1"]), (["--gpu", 0], ["", ""]), ([], ["all", "all"])],
)
def test_run_py_gives_each_job_its_own_gpus(options, seen, wrapper):
    command = ["echo", "sees=${CUDA_VISIBLE_DEVICES-all}"]
    assert wrapper("run.py", *options, "-tc", 2, "JOB=1:2", "x.JOB.log", *command) == (0, "")
    for task, visible in enumerate(seen, 1):
        assert f"\nsees={visible}\n" in Path(f"x.{task}.log").read_text()


@pytest.mark.parametrize(
    ("options", "grant", "seen"),
    [(["--gpu", 1], "gpu3", "3"), (["-l", "gpu=1"], "", "2"), ([], "", "")],
)
def test_a_grid_engine_job_ignores_the_submitters_gpus(
    options, grant, seen, wrapper, program, monkeypatch
):
    program("qsub", f'for script; do :; done; SGE_HGR_gpu={grant} bash "$script"; echo 7')
    program("qstat", "echo '<job_info/>'")
    program("qdel", "true")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    command = ["echo", "sees=${CUDA_VISIBLE_DEVICES-all}"]
    assert wrapper("queue.py", *options, "x.log", *command) == (0, "")
    assert f"\nsees={seen}\n" in Path("x.log").read_text()
