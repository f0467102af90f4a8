"""Three ranks without torch, on loopback. tests/cluster/test_two_hosts.py cuts a real link."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from pyspeech.engine.distributed import addresses

RANK = """
import ctypes, os, sys, time
from pyspeech.engine.distributed import watchdog
from pyspeech.errors import UserError, as_program

def broadcast(text):
    return print(text, flush=True) if text else input()

with as_program():
    links = watchdog.connect(int(sys.argv[1]), ["ant", "bee", "cat"], "127.0.0.1", broadcast)
    with watchdog.watching(links, reports=True):
        print("watching", flush=True)
        exec(input())
"""


def tell(process, line):
    print(line, file=process.stdin, flush=True)


def ending(process):
    return process.wait(60), process.stderr.read()


@pytest.fixture
def ranks():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {**os.environ, "PYSPEECH_LINK_SECONDS": "2"}
    with ExitStack() as running:
        processes = []
        for rank in "012":
            command = [sys.executable, "-c", RANK, rank]
            process = subprocess.Popen(command, env=environment, text=True, **pipes)
            processes.append(running.enter_context(process))
            running.callback(process.kill)
        place = processes[0].stdout.readline().strip()
        with socket.create_connection(("127.0.0.1", int(place.split()[1]))) as stranger:
            stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
        for process in processes[1:]:
            tell(process, place)
        assert [process.stdout.readline() for process in processes] == ["watching\n"] * 3
        yield processes


def test_a_rank_may_be_busy_for_longer_than_the_patience(ranks):
    tell(ranks[0], "time.sleep(5)")
    tell(ranks[1], "ctypes.PyDLL(None).sleep(5)")  # holds the GIL, as a decoder might
    tell(ranks[2], "pass")
    assert [ending(process) for process in ranks] == [(0, "")] * 3


@pytest.mark.parametrize(("victim", "host"), [(0, "ant"), (2, "cat")])
def test_a_killed_rank_ends_the_others_with_one_message(ranks, victim, host):
    ranks.pop(victim).kill()
    message = (
        f"error: lost rank {victim} on {host}: its process was killed. "
        "To resume from the last checkpoint, run the same command again\n"
    )
    assert [ending(process) for process in ranks] == [(1, message)] * 2


def test_a_collectives_error_gives_way_to_its_cause(ranks):
    kill = f"os.kill({ranks[2].pid}, 9)"
    tell(ranks[1], f"{kill}; raise RuntimeError('Connection closed by peer')")
    status, said = ending(ranks[1])
    assert status == 1
    assert said.startswith("error: lost rank 2 on cat")
    assert said.count("\n") == 1


def test_a_ranks_own_error_is_the_only_error(ranks):
    tell(ranks[1], "raise UserError('the disk is full')")
    assert ending(ranks.pop(1)) == (1, "error: the disk is full\n")
    warning = "warning: stopping, since another rank failed; its own log says why\n"
    assert [ending(process) for process in ranks] == [(1, warning)] * 2


def test_ranks_that_all_meet_over_loopback_stay_on_it():
    assert addresses.reachable_address("127.0.0.1", ["127.0.0.1", "::1"]) == "127.0.0.1"
