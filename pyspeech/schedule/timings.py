"""`timings.json`: the speed of each iteration. The history has no times, to be reproducible."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pyspeech.storage.records import Damaged, Format

_FORMAT = Format("timings", 1)
FILE_NAME = "timings.json"


@dataclass(frozen=True)
class Timing:
    """The time of an iteration and its validation. After a resume, only the part since then."""

    iteration: int
    seconds: float
    length: int
    """The summed lengths of its examples: frames, for most tasks."""
    cpu_seconds: float
    """Over all processes and their threads."""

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
