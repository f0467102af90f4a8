"""The real schedulers that tests/cluster/with-schedulers starts."""

import os
import subprocess
import time
from pathlib import Path

import pytest


def _call(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _require_schedulers():
    # Finding sbatch is not enough: the tests must never submit to a site's own cluster.
    if not os.environ.get("PYSPEECH_TEST_SCHEDULERS"):
        pytest.skip("needs Slurm and Grid Engine: run as root under tests/cluster/with-schedulers")


class Scheduler:
    """The jobs submitted from under one test's folder, so that tests can share a cluster."""

    def __init__(self, folder):
        self.folder = folder

    def wait_for(self, condition, seconds=120):
        """Return the first true result of `condition`."""
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"still waiting after {seconds} s"
            time.sleep(0.3)
        return result

    def job(self):
        """Wait until there is a job, and return its id."""
        return self.wait_for(self.jobs)[0]


class Slurm(Scheduler):
    wrapper = "slurm.py"

    def jobs(self, *filters):
        """List the jobs that have not ended, or those that match squeue's `filters`."""
        rows = [row.split(" ", 1) for row in _call("squeue", "-ho", "%F %Z", *filters).splitlines()]
        return [job for job, folder in rows if Path(folder).is_relative_to(self.folder)]

    def cancel(self, job):
        _call("scancel", job)

    def warn(self, signal="USR1"):
        """Send the running job a signal, by default the one that comes before its time limit."""
        job = self.wait_for(lambda: self.jobs("--states=RUNNING"))[0]
        _call("scancel", "--batch", f"--signal={signal}", job)

    def requeued_job(self):
        """Wait until a job has been requeued, and return its id."""

        def find():
            for job in self.jobs("--states=PENDING"):
                if "Restarts=0" not in _call("scontrol", "show", "job", job):
                    return job
            return None

        return self.wait_for(find)

    def skip_hold(self):
        """Wait until a job has been requeued, and spare it Slurm's hold of two minutes."""
        # A node refuses a job that starts again within the second in which it ended.
        _call("scontrol", "update", f"JobId={self.requeued_job()}", "StartTime=now+2")


class GridEngine(Scheduler):
    wrapper = "queue.py"

    def jobs(self):
        def details(job):
            return subprocess.run(["qstat", "-j", job], capture_output=True, text=True).stdout

        listed = {row.split()[0] for row in _call("qstat").splitlines()[2:]}
        return [job for job in listed if f"{self.folder}/" in details(job)]

    def cancel(self, job):
        subprocess.run(["qdel", job], capture_output=True)


def _serve(scheduler, monkeypatch):
    _require_schedulers()
    monkeypatch.setenv("PYSPEECH_NFS_SECONDS", "3")  # A killed job leaves no status to wait for.
    yield scheduler
    for job in scheduler.jobs():
        scheduler.cancel(job)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    yield from _serve(Slurm(tmp_path), monkeypatch)


@pytest.fixture
def sge(tmp_path, monkeypatch):
    yield from _serve(GridEngine(tmp_path), monkeypatch)


@pytest.fixture(params=["slurm", "sge"])
def scheduler(request):
    """Each of the two in turn."""
    return request.getfixturevalue(request.param)
