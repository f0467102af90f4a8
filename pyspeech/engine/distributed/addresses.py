"""The address by which the ranks on other hosts reach this one.

A host's own name does not tell: Debian's /etc/hosts maps it to 127.0.1.1. The routing table does.
"""

import ipaddress
import socket
from collections.abc import Iterable

import psutil


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def source_address(host: str) -> str:
    """The address from which this host sends to another. IPv4 is preferred."""
    found = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)
    family, kind, _, _, target = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    with socket.socket(family, kind) as probe:
        probe.connect(target)  # For UDP, this looks up the route and sends nothing.
        return str(probe.getsockname()[0])


def reachable_address(own: str, everyone: Iterable[str]) -> str:
    """Choose this rank's address, given those from which it and all ranks send to the first host.

    That host sends to itself over loopback, so it takes its route to one of the others.
    """
    remote = next((address for address in everyone if not is_loopback(address)), None)
    return source_address(remote) if remote and is_loopback(own) else own


def gloo_interface(address: str) -> str | None:
    """The interface that has this address, if gloo would listen on loopback when left alone."""
    try:
        if not is_loopback(str(socket.getaddrinfo(socket.gethostname(), None)[0][4][0])):
            return None
    except socket.gaierror:
        pass
    for interface, entries in psutil.net_if_addrs().items():
        if any(entry.address == address for entry in entries):
            return interface
    return None
