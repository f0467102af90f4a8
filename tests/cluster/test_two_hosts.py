"""Training across two hosts, which are namespaces of the test's own joined by a virtual cable.

Each host has its own network, name and /etc/hosts, which last only as long as its processes. The
machine's own are not touched.
"""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import tones
from inline import run_inline
from pyspeech.experiment.layout import CONFIG_FILE
from pyspeech.stages.scripts import shipped_script
from recipes import eventually, history, is_alive

pytestmark = pytest.mark.cluster

ADDRESSES = {"node0": "198.51.100.1", "node1": "198.51.100.2"}  # reserved for examples
NAMESPACES = ("--net", "--mount", "--uts")
PATIENCE = 3
SETTINGS = (
    "model.dropout=0",
    "train.optimizer=sgd",
    "train.checkpoint_steps=5",
    "schedule.max_iterations=2",
)
SCRIPT = (shipped_script(3), "--exp", "exp/two")


class Host:
    def __init__(self, name, folder, cleanup):
        self._folder, self._cleanup = folder, cleanup
        # Debian's installer gives a host's own name this address.
        lines = [f"{address} {host}" for host, address in {**ADDRESSES, name: "127.0.1.1"}.items()]
        hosts = folder / f"{name}.hosts"
        hosts.write_text("\n".join(["127.0.0.1 localhost", *lines, ""]))
        boot = 'hostname "$0" && mount --bind "$1" /etc/hosts && ip link set lo up && echo && cat'
        command = ["unshare", *NAMESPACES, "--propagation=private", "sh", "-c", boot, name, hosts]
        # It ends when its input closes, however the test ends.
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert cleanup.enter_context(holder).stdout.readline() == b"\n"
        self.pid = holder.pid
        self._enter = ["nsenter", f"--target={self.pid}", *NAMESPACES, f"--wd={folder}"]

    def ip(self, arguments):
        subprocess.run([*self._enter, "ip", *arguments.split()], check=True)

    def python(self, *arguments, **variables):
        environment = {
            **{name: value for name, value in os.environ.items() if "_SOCKET_IFNAME" not in name},
            "CUDA_VISIBLE_DEVICES": "",
            "OMP_NUM_THREADS": "1",
            "PYSPEECH_LINK_SECONDS": str(PATIENCE),
            **variables,
        }
        process = subprocess.Popen(
            [*self._enter, sys.executable, *arguments],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process


@contextmanager
def two_hosts(folder):
    with ExitStack() as cleanup:
        first, second = hosts = [Host(name, folder, cleanup) for name in ADDRESSES]
        first.ip(f"link add name cable0 type veth peer name cable0 netns {second.pid}")
        for host, address in zip(hosts, ADDRESSES.values(), strict=True):
            host.ip(f"address add {address}/24 dev cable0")
            host.ip("link set dev cable0 up")
        yield hosts


def start_as_slurm_py_does(host, rank):
    place = {"PYSPEECH_NODES": "2", "PYSPEECH_NODE_RANK": str(rank)}
    meeting = {"MASTER_ADDR": "node0", "MASTER_PORT": "29500"}
    return host.python(*SCRIPT, "--work", "stage.train", **place, **meeting)


def start_as_the_manual_says(host, rank):
    place = f"--nnodes 2 --node-rank {rank} --master-addr node0 --master-port 29500"
    torchrun = ["-m", "torch.distributed.run", *place.split(), "--nproc-per-node", "1"]
    return host.python(*torchrun, *SCRIPT, "--work", "worker")


def test_a_cut_link_ends_both_hosts_and_the_run_resumes_as_if_unbroken(tmp_path):
    if not os.environ.get("PYSPEECH_TEST_SCHEDULERS"):
        pytest.skip("needs namespaces: run as root under tests/cluster/with-schedulers")
    tones.write_recipe_data(tmp_path, train=8, dev=2, test=1)
    unbroken, broken = run_inline(tmp_path, "unbroken", tones.CTC, *SETTINGS), tmp_path / "exp/two"
    broken.mkdir()
    shutil.copy(unbroken / CONFIG_FILE, broken)

    with two_hosts(tmp_path) as hosts:
        jobs = [start_as_slurm_py_does(host, rank) for rank, host in enumerate(hosts)]
        checkpoint = broken / "checkpoints/iteration-001.pt"
        eventually(lambda: checkpoint.exists() or any(job.poll() for job in jobs))
        assert checkpoint.exists(), [job.communicate(timeout=60)[0] for job in jobs]
        workers = [worker for job in jobs for worker in psutil.Process(job.pid).children()]

        workers[1].suspend()  # To rank 0, this is what a long validation looks like.
        with pytest.raises(subprocess.TimeoutExpired):
            jobs[0].wait(2 * PATIENCE)
        hosts[1].ip("link set dev cable0 down")
        workers[1].resume()

        for job, other in zip(jobs, (1, 0), strict=True):
            output = job.communicate(timeout=60)[0]
            assert job.returncode == 1, output
            assert "Traceback" not in output
            assert [line for line in output.splitlines() if line.startswith("error: ")] == [
                f"error: lost rank {other} on node{other}: that node, or the link to it, was "
                f"silent for {PATIENCE} s. To resume from the last checkpoint, run the same "
                "command again"
            ]
        assert not any(map(is_alive, workers))
        assert not (broken / "final").exists()

        hosts[1].ip("link set dev cable0 up")
        jobs = [start_as_the_manual_says(host, rank) for rank, host in enumerate(hosts)]
        outputs = [job.communicate(timeout=300)[0] for job in jobs]
        assert [job.returncode for job in jobs] == [0, 0], outputs

    assert "iteration  0 |" not in outputs[0]
    assert (broken / "final/model.pt").exists()
    for found, expected in zip(history(broken), history(unbroken), strict=True):
        assert found["steps"] == expected["steps"]
        assert found["cv"] == pytest.approx(expected["cv"], rel=0.01)
