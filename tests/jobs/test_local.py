import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pyspeech.jobs import local
from pyspeech.jobs.request import parse


def test_a_log_has_kaldis_layout_and_begins_with_its_command(wrapper):
    arguments = ["printf", "task JOB", "|", "tr", "a-z", "A-Z"]
    assert wrapper("run.py", "--num-threads", 2, "JOB=1:2", "é é/x.JOB.log", *arguments) == (0, "")
    assert re.fullmatch(
        r'# printf "task 2" \| tr a-z A-Z\n# Started at .+\n# Running on .+\n#\nTASK 2\n'
        r"# Accounting: time=\d+ threads=2\n# Ended \(code 0\) at .+, elapsed time \d+ seconds\n",
        Path("é é/x.2.log").read_text(),
    )


def test_a_failure_lets_the_rest_run_and_shows_the_first_failed_log(wrapper):
    script = ["eval", "echo says JOB; touch ran.JOB; exit $((JOB % 2 ? 0 : 7))"]
    status, stderr = wrapper("run.py", "--max-jobs-run", 1, "JOB=1:4", "x.JOB.log", *script)
    assert status == 1
    assert stderr.startswith("run.py: 2 / 4 failed, log is in x.*.log\nJob 2 ended with status 7")
    assert "  says 2\n" in stderr
    assert "says 4" not in stderr
    assert len(list(Path().glob("ran.*"))) == 4


@pytest.mark.parametrize(
    ("command", "message"),
    [("false | cat", "status 1"), ("kill -KILL $$", "memory"), ("no-such-tool", "not found")],
)
def test_ways_to_fail(wrapper, command, message):
    status, stderr = wrapper("run.py", "x.log", *command.split())
    assert status == 1
    assert stderr.startswith("run.py: job failed, log is in x.log")
    assert message in stderr


def test_a_log_that_cannot_be_written_is_one_message(wrapper):
    Path("file").touch()
    assert wrapper("run.py", "file/x.log", "true") == (1, "run.py: file: File exists\n")


def test_no_more_jobs_run_than_allowed(wrapper):
    script = ["mkdir", "lock", "&&", "sleep", "0.1", "&&", "rmdir", "lock"]
    assert wrapper("run.py", "--max-jobs-run", 1, "JOB=1:3", "x.JOB.log", *script) == (0, "")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", 8),
        ("--num-threads 3", 2),
        ("--num-threads 16", 1),
        ("--gpu 0", 8),
        ("--gpu 1", 4),
        ("--gpu 2", 2),
        ("--gpu 1 --max-jobs-run 20", 20),
    ],
)
def test_concurrency_on_8_cores_and_4_gpus(options, expected, program, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    program("nvidia-smi", "printf 'GPU %s: a card\\n' 0 1 2 3")
    assert local.concurrency(parse([*options.split(), "x.log", "true"])) == expected


@pytest.mark.parametrize("variable", ["SLURM_CPUS_ON_NODE", "NSLOTS"])
@pytest.mark.parametrize(("share", "cores"), [("3", 3), ("64", 8), ("", 8)])
def test_a_job_counts_only_its_share_of_a_nodes_cores(variable, share, cores, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setenv(variable, share)
    assert local.core_count() == cores


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_running_jobs_and_starts_no_more(number, start, utils, pids, all_end):
    Path("job").write_text("trap 'echo saved; exit 0' TERM; sleep 60 & echo $! >>pids; wait")
    process = start(utils / "run.py", "-tc", 1, "JOB=1:2", "x.JOB.log", "bash", "job")
    jobs = pids(1)
    process.send_signal(number)
    assert process.wait(30) == 2
    assert all_end(jobs)
    assert "saved" in Path("x.1.log").read_text()
    assert "Ended (code 143)" in Path("x.1.log").read_text()
    assert not Path("x.2.log").exists()


def test_a_second_interrupt_kills_a_job_that_ignores_the_first(start, utils, pids, eventually):
    Path("job").write_text("trap 'touch told' TERM; echo $$ >pids; while :; do sleep 1; done")
    process = start(utils / "run.py", "x.log", "bash", "job")
    pids(1)
    process.terminate()
    assert eventually(Path("told").exists)
    time.sleep(0.6)  # two signals at once count as one
    assert process.poll() is None
    process.terminate()
    assert process.wait(30) == 2
    assert "Ended (code 137)" in Path("x.log").read_text()


@pytest.mark.parametrize("name", ["run.py", "slurm.py", "queue.py"])
def test_wrappers_work_from_a_checkout_with_nothing_installed(name, utils):
    usage = subprocess.check_output([sys.executable, "-S", utils / name, "--help"], text=True)
    assert usage.startswith(f"usage: {name} [options]")


def test_a_copy_of_utils_works_and_hides_no_standard_module(utils):
    shutil.copytree(utils, "utils")
    Path("utils/mine.py").write_text("import queue; print(queue.Queue().qsize())")
    subprocess.run([sys.executable, "utils/run.py", "x.log", sys.executable, "utils/mine.py"])
    assert "\n0\n" in Path("x.log").read_text()
