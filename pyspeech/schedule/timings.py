"""`timings.json`: the speed of each iteration. The history has no times, to be reproducible."""

import resource
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from pyspeech.storage.records import Damaged, Format


def _add_unknown_waits(fields: dict[str, Any]) -> dict[str, Any]:
    return {"iterations": [{**each, "data_wait_share": None} for each in fields["iterations"]]}


_FORMAT = Format("timings", 2, (_add_unknown_waits,))
FILE_NAME = "timings.json"


@dataclass(frozen=True)
class Clocks:
    """One rank's seconds: on the clock, on the CPU, and waiting for data."""

    wall: float
    cpu: float
    waited: float

    @classmethod
    def now(cls, waited: float) -> Self:
        """The CPU time includes that of the loading workers that have ended."""
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return cls(time.monotonic(), cpu, waited)

    def __sub__(self, other: "Clocks") -> "Clocks":
        return Clocks(self.wall - other.wall, self.cpu - other.cpu, self.waited - other.waited)


@dataclass(frozen=True)
class Timing:
    """The time of an iteration and its validation. After a resume, only the part since then."""

    iteration: int
    seconds: float
    length: int
    """The summed lengths of its examples: frames, for most tasks."""
    cpu_seconds: float
    """Over all processes and their threads."""
    data_wait_share: float | None = None
    """The fraction of `seconds` spent waiting for data, by the rank that waited longest."""

    @classmethod
    def of(cls, iteration: int, length: int, ranks: Sequence[Clocks]) -> Self:
        """From what each rank spent. One that waits for data holds up all the others."""
        share = max(spent.waited / spent.wall for spent in ranks)
        return cls(iteration, ranks[0].wall, length, sum(spent.cpu for spent in ranks), share)

    def add_to(self, folder: Path) -> None:
        earlier = (timing for timing in read_timings(folder) if timing.iteration < self.iteration)
        _FORMAT.write(folder / FILE_NAME, {"iterations": [*map(asdict, earlier), asdict(self)]})


@dataclass(frozen=True)
class _Timings:
    iterations: list[Timing]


def read_timings(folder: Path) -> list[Timing]:
    """Empty if the file is damaged: times are not worth stopping a run for."""
    try:
        return _FORMAT.read_as(folder / FILE_NAME, _Timings).iterations
    except (FileNotFoundError, Damaged):
        return []
