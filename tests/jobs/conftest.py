"""A working folder with an awkward name, and ways to start wrappers and watch processes."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

UTILS = Path(__file__).parents[2] / "utils"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    path = tmp_path / "ma recette é"
    path.mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture(autouse=True)
def outside_any_job(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "SGE_HGR_gpu", "SLURM_CPUS_ON_NODE", "NSLOTS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def utils():
    return UTILS


@pytest.fixture
def start():
    """Start Python in a session of its own, and kill it if it outlasts the test."""
    started = []

    def start(*arguments):
        command = [sys.executable, *map(str, arguments)]
        started.append(
            subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


@pytest.fixture
def wrapper(start):
    """Run a wrapper to its end, and return its status and stderr."""

    def run(name, *arguments):
        process = start(UTILS / name, *arguments)
        stderr = process.communicate(timeout=60)[1]
        return process.returncode, stderr

    return run


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a program on PATH, given its name and text."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def install(name, text, interpreter="/bin/sh"):
        path = tmp_path / "bin" / name
        path.write_text(f"#!{interpreter}\n{text}\n")
        path.chmod(0o755)
        return path

    return install


@pytest.fixture
def run_pl(program):
    """A stand-in for Kaldi's wrappers, with their quoting and their lack of signal handlers."""
    return program("run.pl", Path(__file__).with_name("kaldi_like.sh").read_text(), "/bin/bash")


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 20
        while not condition():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    return wait


@pytest.fixture
def pids(eventually):
    """Wait until the file `pids` lists this many processes, and return them."""

    def read(count):
        path = Path("pids")
        assert eventually(lambda: path.exists() and len(path.read_text().split()) == count)
        return [int(pid) for pid in path.read_text().split()]

    return read


@pytest.fixture
def all_end(eventually):
    def ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return lambda pids: eventually(lambda: all(map(ended, pids)))
