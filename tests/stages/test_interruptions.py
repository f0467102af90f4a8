"""A real run.sh, signalled and killed while it trains."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from recipes import eventually, history, is_alive, workers_of

TRAINING = ("--stage", 3, "--stop-stage", 3, "--nproc", 2, "--set", "train.checkpoint_steps=10")
ENDLESS = ("--set", "train.steps=1000000")


def is_training(demo, name):
    return (demo.folder / "exp" / name / "checkpoints/iteration-001.pt").exists()


def everything_under(shell):
    return psutil.Process(shell.pid).children(recursive=True)


@pytest.mark.slow
def test_after_sigterm_and_sigkill_a_run_ends_as_an_unbroken_one(demo):
    options = (*TRAINING, "--set", "train.steps=200")
    whole, broken = demo.folder / "exp/whole", demo.folder / "exp/broken"
    demo.run(*options, "--exp", whole)

    with demo.started(*options, "--exp", broken) as shell:
        eventually(lambda: is_training(demo, "broken"))
        shell.terminate()
        output = shell.communicate(timeout=120)[0]
    assert shell.returncode == 130
    assert "Saved iteration" in output

    with demo.started(*options, "--exp", broken) as shell:
        eventually(lambda: (broken / "checkpoints/iteration-003.pt").exists())
        processes = everything_under(shell)
        assert len(workers_of(shell)) == 2
        shell.kill()
    eventually(lambda: not any(map(is_alive, processes)), 20)
    assert not (broken / "final").exists()

    assert "Resuming iteration 3 after step" in demo.run(*options, "--exp", broken)
    for name in ("history.jsonl", "final/model.pt"):
        assert (broken / name).read_bytes() == (whole / name).read_bytes()


def test_a_live_run_keeps_others_out_stays_on_loopback_and_ends_with_a_rank(demo):
    options = (*TRAINING, *ENDLESS, "--exp", "exp/live")
    with demo.started(*options) as shell:
        eventually(lambda: is_training(demo, "live"))
        assert "exp/live is in use by another run" in demo.refuse(*options, "--retrain", "true")

        processes = everything_under(shell)
        addresses = {link.laddr.ip for process in processes for link in process.net_connections()}
        assert addresses
        assert addresses <= {"127.0.0.1", "::1"}

        [victim] = [worker for worker in workers_of(shell) if worker.environ()["RANK"] == "1"]
        victim.kill()
        output = shell.communicate(timeout=60)[0]
    assert shell.returncode == 1
    assert output.endswith("error: training process 1 was killed by SIGKILL; run again to resume\n")
    eventually(lambda: not any(map(is_alive, processes)), 20)
    assert len(history(demo.folder / "exp/live")) == 1  # A crash is no rejection.


def test_a_terminal_shows_a_progress_bar_and_ctrl_c_saves(demo):
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "rows", "24", "cols", "100"], stdin=terminal, check=True)
    command = [demo.folder / "run.sh", "--stage", "3", "--exp", "exp/bar", *ENDLESS]
    environment = {**os.environ, "PYSPEECH_PYTHON": sys.executable}
    shown = b""
    with subprocess.Popen(
        command, stderr=terminal, env=environment, start_new_session=True
    ) as shell:
        os.close(terminal)
        try:
            while b"/1000000" not in shown:
                shown += os.read(screen, 4096)
            os.killpg(shell.pid, signal.SIGINT)
            with suppress(OSError):
                while more := os.read(screen, 4096):
                    shown += more
            assert shell.wait(60) == 130
        finally:
            shell.kill()
            os.close(screen)
    assert b"iteration 1:" in shown
    assert b"Saved iteration 1 after step" in shown
    assert b"Traceback" not in shown


def test_asking_for_absent_gpus_is_one_message(demo):
    message = demo.refuse("--stage", 3, "--exp", "exp/gpus", "--ngpu", 2, CUDA_VISIBLE_DEVICES="")
    assert "finds 0 GPUs" in message
