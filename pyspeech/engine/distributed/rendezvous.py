"""How ranks on several hosts find each other, before they form a process group."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch.distributed as dist
from torch.distributed import PrefixStore, Store  # type: ignore[attr-defined]  # It lacks __all__.
from torch.distributed.rendezvous import rendezvous

from pyspeech.engine.distributed import addresses, watchdog
from pyspeech.errors import UserError, first_line

_JOIN_TIMEOUT = timedelta(minutes=10)


@contextmanager
def meeting_across_hosts(rank: int, size: int) -> Iterator[Store]:
    """Give the store at MASTER_ADDR, with gloo's interface chosen and the watchdog running."""
    first_host, port = os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"]
    watchdog.patience()  # A bad value is refused before the wait for the other ranks.
    try:
        source = addresses.source_address(first_host)
        store = next(rendezvous("env://", rank, size, timeout=_JOIN_TIMEOUT))[0]
        # torchrun's store outlives the workers that it restarts.
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        store = PrefixStore(f"pyspeech/{attempt}", store)
        links = _connect(store, rank, size, source)
    except (dist.DistError, OSError) as error:
        raise UserError(
            f"rank {rank} on {socket.gethostname()} could not meet the other ranks at "
            f"{first_host}:{port} ({first_line(error)}). Check that every node was started, "
            "and can reach that address"
        ) from None
    with watchdog.watching(links, reports=os.environ.get("LOCAL_RANK", "0") == "0"):
        yield store


def _connect(store: Store, rank: int, size: int, source: str) -> dict[str, socket.socket]:
    store.set(f"host/{rank}", f"{source} {socket.gethostname()}")
    rows = [store.get(f"host/{other}").decode().split(" ", 1) for other in range(size)]
    address = addresses.reachable_address(source, (row[0] for row in rows))
    if interface := addresses.gloo_interface(address):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)

    def broadcast(text: str) -> str:
        if rank == 0:
            store.set("watchdog", text)
        return store.get("watchdog").decode()

    return watchdog.connect(rank, [row[1] for row in rows], address, broadcast)
