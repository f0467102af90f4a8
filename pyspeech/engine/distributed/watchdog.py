"""Ending every rank when a node or a link is lost. No torch is loaded.

A collective's timeout cannot tell a lost rank from a busy one. So each rank keeps an idle TCP
connection to rank 0, with keepalive. The kernel answers the probes however long a process is busy,
and breaks the connection when the other host stops answering.

A rank sends at most one line before its connection ends: that it is done, that it has failed and
will say why itself, or, from rank 0, which other rank was lost.
"""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from pyspeech.jobs.request import seconds_from_environment

log = logging.getLogger(__name__)

_DONE, _FAILED = "done", "failed"
_GREETING_SECONDS = 10.0
_CAUSE_SECONDS = 2.0
"""How long a collective's error waits for the news of a lost rank, which would explain it."""
_REPORT_SECONDS = 5.0
"""How long the first rank of a node has to report a loss."""


def patience() -> int:
    """The seconds of silence after which a host counts as lost."""
    return seconds_from_environment("PYSPEECH_LINK_SECONDS", 60, least=2)


def connect(
    rank: int, hosts: Sequence[str], address: str, broadcast: Callable[[str], str]
) -> dict[str, socket.socket]:
    """Connect rank 0 with each other rank, and give this rank's connections by their far ends.

    `hosts` has each rank's host name. `broadcast` gives every rank the text that rank 0 passes.
    """
    if rank:
        address, port, token = broadcast("").split()
        link = socket.create_connection((address, int(port)), patience())
        link.sendall(f"{token} {rank}\n".encode())
        return {f"rank 0 on {hosts[0]}": _keep_alive(link)}
    token = secrets.token_hex()
    awaited = {f"{token} {other}": other for other in range(1, len(hosts))}
    links = {}
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with socket.create_server((address, 0), family=family, backlog=len(hosts)) as server:
        server.settimeout(patience() + _GREETING_SECONDS)
        broadcast(f"{address} {server.getsockname()[1]} {token}")
        while awaited:
            link = server.accept()[0]
            link.settimeout(_GREETING_SECONDS)
            if other := awaited.pop(_greeting(link), None):
                links[f"rank {other} on {hosts[other]}"] = _keep_alive(link)
            else:
                link.close()
    return links


@contextmanager
def watching(links: Mapping[str, socket.socket], reports: bool) -> Iterator[None]:
    """End this process if a connected rank is lost during the block.

    One rank of each node `reports` the loss, so that a node's log has one message.
    """
    watchdog = _Watchdog(links, reports)
    for peer in links:
        threading.Thread(target=watchdog.watch, args=(peer,), name="watchdog", daemon=True).start()
    try:
        yield
    except BaseException as error:
        if isinstance(error, RuntimeError):  # as torch raises when a peer's sockets close
            time.sleep(_CAUSE_SECONDS)
        # The connections stay open until the process ends, by when it has shown its error.
        watchdog.announce(_FAILED)
        raise
    watchdog.announce(_DONE)


class _Watchdog:
    def __init__(self, links: Mapping[str, socket.socket], reports: bool) -> None:
        self._links, self._reports = links, reports
        self._deciding = threading.Lock()
        self._announced = False

    def announce(self, outcome: str) -> None:
        """Tell the peers how this rank ends. It never returns if a loss is ending the process."""
        with self._deciding:
            self._announced = True
            self._send(outcome)

    def watch(self, peer: str) -> None:
        link = self._links[peer]
        try:
            said = _receive_line(link)
            if said == _FAILED:
                link.recv(1)
        except ConnectionResetError:
            said = ""
        except OSError:
            said = f"lost {peer}: that node, or the link to it, was silent for {patience()} s"
        if said == _DONE:
            link.close()
            return
        with self._deciding:
            if not self._announced:
                self._end(said or f"lost {peer}: its process was killed")

    def _end(self, cause: str) -> NoReturn:
        """Exit at once, since the main thread may be in a collective that nothing can interrupt."""
        # The log may be on a file server that was lost too, where a write blocks for ever.
        threading.Timer(2 * _REPORT_SECONDS, os._exit, [1]).start()
        self._send(cause)
        if not self._reports:
            time.sleep(_REPORT_SECONDS)  # A launcher kills a node's ranks when the first exits.
        elif cause == _FAILED:
            log.warning("stopping, since another rank failed; its own log says why")
        else:
            log.error("%s. To resume from the last checkpoint, run the same command again", cause)
        os._exit(1)

    def _send(self, line: str) -> None:
        for link in self._links.values():
            with suppress(OSError):
                link.sendall(f"{line}\n".encode())


def _keep_alive(link: socket.socket) -> socket.socket:
    seconds = patience()
    interval = max(1, seconds // 12)
    link.settimeout(None)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = {
        "TCP_KEEPIDLE": interval,
        "TCP_KEEPALIVE": interval,  # macOS's name for the same
        "TCP_KEEPINTVL": interval,
        "TCP_KEEPCNT": seconds // interval - 1,
        "TCP_USER_TIMEOUT": 1000 * seconds,
    }
    for name, value in options.items():
        if hasattr(socket, name):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return link


def _receive_line(link: socket.socket) -> str:
    """Read a line and no more. It is empty if the connection was closed."""
    with link.makefile("rb", buffering=0) as stream:
        return stream.readline(1000).decode(errors="replace").strip()


def _greeting(link: socket.socket) -> str:
    """Read the first line of a caller, which may be no rank but a site's port scanner."""
    try:
        return _receive_line(link)
    except OSError:
        return ""
