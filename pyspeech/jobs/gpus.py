"""Which GPUs a job may use: those that its scheduler gave it, or else free ones."""

import errno
import itertools
import os
import re
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

VISIBLE = "CUDA_VISIBLE_DEVICES"
HIDDEN = {VISIBLE: ""}

# CUDA otherwise numbers the fastest GPU first, unlike nvidia-smi and the schedulers.
_BUS_ORDER = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
_QUERY_SECONDS = 60
_REQUEST = re.compile(
    r"(?: --gpu[= ]| --gres[= ]gpu:| --gpus(?:-per-\w+)?[= ]| -G ?|[ ,](?:n?gpus?|g)=)"
    r"(?:[\w.-]+:)?(\d{1,6})\b"
)


def requested(words: Sequence[str]) -> int:
    """Count the GPUs that the options of a wrapper, sbatch or qsub ask for."""
    return max(map(int, _REQUEST.findall(" ".join(["", *words]))), default=0)


def granted() -> Mapping[str, str]:
    """The variables that confine CUDA to the GPUs that the scheduler or the user named, if any."""
    visible = os.environ.get(VISIBLE)
    if visible not in (None, "NoDevFiles"):  # Slurm's word for GPUs that it counts but cannot name
        return {VISIBLE: os.environ[VISIBLE]}
    if not (names := os.environ.get("SGE_HGR_gpu", "").split()):  # noqa: SIM112
        return {}
    present = list(installed())
    if len(present) == len(names):  # A cgroup may hide the other GPUs, and so renumber these.
        return {VISIBLE: ",".join(present), **_BUS_ORDER}
    # Sites write 0, gpu0 or cuda0 for the first GPU, or give its UUID.
    numbers = (re.sub(r"^[A-Za-z_/]+(?=\d+$)", "", name) for name in names)
    return {VISIBLE: ",".join(numbers), **_BUS_ORDER}


def installed() -> dict[str, str]:
    """The UUID of each of this machine's GPUs, by its number."""
    rows = re.findall(r"^GPU (\d+):.*?(?:\(UUID: (\S+)\))?$", _nvidia_smi("-L"), re.MULTILINE)
    return {number: uuid or number for number, uuid in rows}


def available() -> list[str]:
    """The GPUs that this process may choose among."""
    if given := granted():
        return [name.strip() for name in given[VISIBLE].split(",") if name.strip()]
    return list(installed())


@contextmanager
def taking(count: int) -> Iterator[Mapping[str, str]]:
    """Choose GPUs for a job, and give the variables that confine it to them.

    A job that asks for none keeps any that it was granted, and otherwise sees none. Where there
    are too few, the job gets what there is, and can say itself what it lacks.
    """
    given = granted()
    if not count:
        yield given or HIDDEN
        return
    names = available()
    if not names or (given and len(names) <= count):
        yield given
        return
    with ExitStack() as claims:
        chosen = itertools.islice(_claim_in_turn(names, claims), min(count, len(names)))
        yield {**(given or _BUS_ORDER), VISIBLE: ",".join(sorted(chosen, key=names.index))}


def _claim_in_turn(names: Sequence[str], claims: ExitStack) -> Iterator[str]:
    """Claim first the GPUs that the fewest jobs have claimed, and of those the emptiest.

    Jobs that start together all see the same empty GPUs, so memory alone cannot keep them apart.
    """
    uuids = installed()
    table = _nvidia_smi("--query-gpu=index,memory.used", "--format=csv,noheader,nounits")
    megabytes = {
        uuids.get(number, number): int(used)
        for number, used in re.findall(r"^(\d+), *(\d+)$", table, re.MULTILINE)
    }
    left = sorted(names, key=lambda name: megabytes.get(uuids.get(name, name), 0))
    for place in itertools.count():
        for name in left.copy():
            if _claim(f"{uuids.get(name, name)}-{place}", claims):
                left.remove(name)
                yield name


def _claim(name: str, claims: ExitStack) -> bool:
    """Bind an abstract socket, as a lock that all users share and that needs no file system."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0pyspeech-gpu-{name}")
    except OSError as error:
        lock.close()
        return error.errno != errno.EADDRINUSE  # Only Linux has such sockets.
    claims.enter_context(lock)
    return True


def _nvidia_smi(*arguments: str) -> str:
    """What nvidia-smi prints, which is nothing on a machine without a working driver."""
    try:
        return subprocess.run(
            ["nvidia-smi", *arguments], capture_output=True, text=True, timeout=_QUERY_SECONDS
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
